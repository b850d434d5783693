#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "kernels/backend.h"

namespace restride {

struct CudaOptions {
  /// CUDA ordinals; empty for every GPU.
  std::vector<int> devices;
  /// For each card's slots and reference frames. It is lowered to what the card has free, and 0
  /// stands for all of that.
  std::int64_t memory_bytes = 0;
};

/// Throws kNoGpu saying why no GPU is usable, a build without CUDA included.
std::shared_ptr<Backend> make_cuda_backend(const CudaOptions& options);

}  // namespace restride
