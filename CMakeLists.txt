cmake_minimum_required(VERSION 3.25)
project(restride VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "TIFF stacks to packed arrays in the layout that the consumer wants")

option(RESTRIDE_CUDA "Build the CUDA back end when a toolkit is found" ON)
option(RESTRIDE_TESTS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(RESTRIDE_WERROR "Treat compiler warnings as errors" OFF)

include(cmake/Toolchain.cmake)
include(cmake/Targets.cmake)

add_subdirectory(core)
add_subdirectory(engine)
add_subdirectory(formats/input)
add_subdirectory(kernels/cpu)
add_subdirectory(kernels/cuda)
add_subdirectory(formats/output)
add_subdirectory(proto)
add_subdirectory(client/lib)
add_subdirectory(client/cli)

if(RESTRIDE_TESTS)
  enable_testing()
  add_subdirectory(bench)
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
