#pragma once

#include <cstdint>

#include "kernels/cuda/nest.h"

namespace restride::gpu {

/// The sum of `value` over this lane and those before it.
template <typename T>
__device__ T warp_running_sum(T value) {
#pragma unroll
  for (unsigned distance = 1; distance < kWarpSize; distance *= 2) {
    const T earlier = __shfl_up_sync(kWholeWarp, value, distance);
    if (threadIdx.x % kWarpSize >= distance) value += earlier;
  }
  return value;
}

/// Steps that all of a block's threads take together, in shared memory. Each has one barrier, and
/// needs another before the same object is used again.
template <typename T, int Threads>
class BlockCollective {
 public:
  static constexpr T kNone = ~T{0};

  /// The value of the first thread whose value is not kNone.
  __device__ T first(T value) {
    value = first_in_warp(value);
    if (lane() == 0) warps_[threadIdx.x / kWarpSize] = value;
    __syncthreads();
    return first_in_warp(lane() < kWarps ? warps_[lane()] : kNone);
  }

  /// The sum over this thread and those before it.
  __device__ T running_sum(T value, T& total) {
    const unsigned warp = threadIdx.x / kWarpSize;
    value = warp_running_sum(value);
    if (lane() == kWarpSize - 1) warps_[warp] = value;
    __syncthreads();
    const T of_warp = lane() < kWarps ? warps_[lane()] : 0;
    const T up_to_warp = warp_running_sum(of_warp);
    total = __shfl_sync(kWholeWarp, up_to_warp, kWarps - 1);
    return value + __shfl_sync(kWholeWarp, up_to_warp - of_warp, warp);
  }

 private:
  static constexpr unsigned kWarps = Threads / kWarpSize;

  __device__ static unsigned lane() { return threadIdx.x % kWarpSize; }

  __device__ static T first_in_warp(T value) {
    const unsigned lanes = __ballot_sync(kWholeWarp, value != kNone);
    return __shfl_sync(kWholeWarp, value, lanes == 0 ? 0 : __ffs(lanes) - 1);
  }

  T warps_[kWarps];
};

}  // namespace restride::gpu
