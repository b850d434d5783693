find_package(nlohmann_json REQUIRED)

restride_library(bench harness.cpp)
target_link_libraries(restride_bench PUBLIC restride_core)

# Each suite registers itself, so adding one takes only its source file and libraries.
restride_program(restride-bench main.cpp)
target_link_libraries(restride-bench PRIVATE restride_bench nlohmann_json::nlohmann_json)

if(RESTRIDE_HAS_CUDA)
  target_sources(restride_bench PRIVATE device.cu)
  target_link_libraries(restride_bench PUBLIC restride_cuda CUDA::cudart_static)
  target_sources(restride-bench PRIVATE cub_batched.cu kernels.cpp)
endif()
