#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#include "kernels/cuda/nest.h"
#include "kernels/cuda/status.h"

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

/// Calls `visit` with a value of the unsigned type that has `size` bytes.
template <typename Visit>
void with_size(int size, Visit visit) {
  switch (size) {
    case 1:
      return visit(std::uint8_t{});
    case 2:
      return visit(std::uint16_t{});
    case 4:
      return visit(std::uint32_t{});
    default:
      return visit(std::uint64_t{});
  }
}

}  // namespace restride::gpu
