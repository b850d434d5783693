find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
pkg_check_modules(PROMETHEUS REQUIRED IMPORTED_TARGET prometheus-cpp-pull prometheus-cpp-core)
find_library(GRPC_REFLECTION grpc++_reflection HINTS ${GRPC_LIBRARY_DIRS} REQUIRED)

restride_library(server
  addresses.cpp
  admission.cpp
  daemon.cpp
  device_memory.cpp
  handlers.cpp
  handoff_server.cpp
  handoff_session.cpp
  handoff_sink.cpp
  index_cache.cpp
  log.cpp
  metrics.cpp
  open_calls.cpp
  roots.cpp
  send_queue.cpp
  shared_memory.cpp
  spool.cpp
  stream_sink.cpp
  watched_files.cpp)
target_link_libraries(restride_server
  PUBLIC restride_engine restride_input restride_proto
  PRIVATE ${GRPC_REFLECTION} nlohmann_json::nlohmann_json PkgConfig::PROMETHEUS)
if(RESTRIDE_HAS_CUDA)
  target_compile_definitions(restride_server PRIVATE RESTRIDE_SERVER_HAS_CUDA)
  target_link_libraries(restride_server PRIVATE CUDA::cudart_static)
endif()

restride_program(restrided main.cpp)
# Parsing flags once needs no optimiser, which would triple the time to compile CLI11.
target_compile_options(restrided PRIVATE -O0)
target_link_libraries(restrided PRIVATE restride_server restride_cpu restride_cuda CLI11::CLI11)
# Most of the time to compile a file goes to the gRPC and Protobuf headers.
set_target_properties(restride_server PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 9)
