# A project outside restride's own, which uses both of its libraries.
cmake_minimum_required(VERSION 3.25)
project(consumer CXX)

if(RESTRIDE_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(restride GIT_REPOSITORY ${RESTRIDE_GIT_URL} GIT_TAG ${RESTRIDE_GIT_TAG})
  FetchContent_MakeAvailable(restride)
else()
  find_package(restride 0.1 REQUIRED)
endif()

add_executable(consumer consumer.cpp)
target_link_libraries(consumer PRIVATE restride::client restride::kernels)
