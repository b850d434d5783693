#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#include "kernels/cuda/nest.h"
#include "kernels/cuda/status.h"
#include "kernels/with_size.h"

namespace restride::gpu {

struct Grid {
  std::int64_t blocks = 0;
  int threads = kBlockThreads;
  int shared_bytes = 0;
};

template <typename Plan>
void launch(void (*kernel)(Plan), const Grid& grid, cudaStream_t stream, const Plan& plan) {
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<unsigned>(grid.blocks));
  config.blockDim = dim3(grid.threads);
  config.dynamicSmemBytes = grid.shared_bytes;
  config.stream = stream;
  check(cudaLaunchKernelEx(&config, kernel, plan), "launch a GPU kernel");
}

}  // namespace restride::gpu
