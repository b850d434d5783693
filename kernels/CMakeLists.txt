restride_library(transform transform.cpp)
target_link_libraries(restride_transform PUBLIC restride_base)

add_subdirectory(cuda)
if(RESTRIDE_PROGRAMS)
  add_subdirectory(cpu)
endif()
