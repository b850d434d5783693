#pragma once

#include <cuda_runtime_api.h>

#include <cstdio>
#include <cstdlib>

/// Ends the program if a CUDA call failed.
inline void must(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(status));
  std::exit(1);
}

/// Ends the program with the status that CTest reports as skipped, if there is no GPU.
inline void need_gpu() {
  int count = 0;
  if (cudaGetDeviceCount(&count) == cudaSuccess && count > 0) return;
  std::puts("skipped: there is no usable GPU");
  std::exit(77);
}
