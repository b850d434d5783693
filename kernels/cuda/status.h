#pragma once

#include <cuda_runtime_api.h>

#include <string_view>

namespace restride::gpu {

/// Throws "cannot <action>: <CUDA's text>" unless `status` is success. The code is kDeviceFault
/// when the context is lost, kNoGpu when the card cannot be used and kLimitExceeded when it is
/// full.
void check(cudaError_t status, std::string_view action);

/// The number of GPUs, which is at least 1, or else kNoGpu saying why there is none.
int count_devices();

}  // namespace restride::gpu
