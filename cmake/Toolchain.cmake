# Language settings, and CUDA when there is a toolkit. Sets RESTRIDE_HAS_CUDA.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

set(RESTRIDE_HAS_CUDA OFF)
if(RESTRIDE_CUDA)
  find_program(CMAKE_CUDA_COMPILER nvcc HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin)
endif()
if(RESTRIDE_CUDA AND CMAKE_CUDA_COMPILER)
  # Machine code serves its whole major version; the PTX serves later cards.
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90 CACHE STRING "GPU architectures to build for")
  enable_language(CUDA)
  set(CMAKE_CUDA_STANDARD 20)
  # CMake knows nvcc's flag only from 3.25.2, and Debian 12 has 3.25.1.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  # Static, so that one binary starts with or without a driver.
  set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
  block()
    # Or Debian 12's CMake fails in deprecating nvToolsExt, which CUDA 13 no longer has.
    set(CMAKE_MINIMUM_REQUIRED_VERSION 3.24)
    find_package(CUDAToolkit REQUIRED)
  endblock()
  set(RESTRIDE_HAS_CUDA ON)
  message(STATUS "restride: building the CUDA and CPU back ends")
else()
  message(STATUS "restride: no CUDA toolkit in use, so building the CPU back end only")
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
