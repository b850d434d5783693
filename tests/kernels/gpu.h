#pragma once

#include <memory>
#include <string>

#include "kernels/cuda/cuda_backend.h"

namespace restride::test {

/// The first GPU's back end, or why there is none.
struct Gpu {
  std::shared_ptr<Backend> backend;
  std::string why_not;

  static Gpu open() {
    try {
      return {make_cuda_backend({.devices = {0}, .memory_bytes = std::int64_t{2} << 30})};
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kNoGpu) throw;
      return {nullptr, error.what()};
    }
  }
};

}  // namespace restride::test
