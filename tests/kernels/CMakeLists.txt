find_package(hwy REQUIRED)

restride_test(kernels backend_test.cpp cases.cpp oracle.cpp)
target_link_libraries(kernels_test PRIVATE restride_cpu restride_cuda hwy::hwy)
