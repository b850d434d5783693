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

  find_package(TIFF REQUIRED)
  restride_library(strips libtiff_strips.cpp)
  target_link_libraries(restride_strips PUBLIC restride_core PRIVATE TIFF::TIFF)
  target_sources(restride-bench PRIVATE lzw.cpp)
  target_link_libraries(restride-bench PRIVATE restride_strips)

  set(RESTRIDE_NVTIFF "" CACHE PATH "A folder with nvTIFF's include/ and lib/, to time it too")
  if(RESTRIDE_NVTIFF)
    target_sources(restride-bench PRIVATE nvtiff_peer.cpp)
    target_include_directories(restride-bench SYSTEM PRIVATE ${RESTRIDE_NVTIFF}/include)
    target_link_libraries(restride-bench PRIVATE ${RESTRIDE_NVTIFF}/lib/libnvtiff.so.0)
    set_source_files_properties(lzw.cpp PROPERTIES COMPILE_DEFINITIONS RESTRIDE_HAS_NVTIFF)
  endif()
endif()
