restride_library(array
  npy_header.cpp
  sink.cpp
  summary.cpp)
target_link_libraries(restride_array PUBLIC restride_base)
