restride_library(core
  blocking.cpp
  box.cpp
  check_request.cpp
  descriptor.cpp
  dtype.cpp
  fail.cpp
  file_system.cpp
  items.cpp
  job_plan.cpp
  npy_header.cpp
  plan.cpp
  reference.cpp
  sink.cpp
  staging.cpp
  text.cpp
  thread_pool.cpp
  transform.cpp)
target_include_directories(restride_core PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_compile_features(restride_core PUBLIC cxx_std_20)
target_compile_definitions(restride_core PUBLIC
  $<BUILD_INTERFACE:RESTRIDE_VERSION="${PROJECT_VERSION}">)
target_link_libraries(restride_core PUBLIC fmt::fmt Threads::Threads)
