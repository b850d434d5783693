#include "tests/device/fault.h"

namespace restride::test {
namespace {

__global__ void abort_kernel() { __trap(); }

}  // namespace

void end_the_context() {
  abort_kernel<<<1, 1>>>();
  cudaDeviceSynchronize();
}

}  // namespace restride::test
