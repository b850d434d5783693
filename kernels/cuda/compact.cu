// Each block counts what its span keeps. It then sums the counts before it and scans its span, tile
// by tile, to place the values.

#include <cub/block/block_scan.cuh>

#include "kernels/cuda/compact.h"
#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/values.cuh"

namespace restride::gpu {
namespace {

constexpr int kPerThread = 8;
constexpr int kTileElements = kBlockThreads * kPerThread;

using Scan = cub::BlockScan<std::int64_t, kBlockThreads, cub::BLOCK_SCAN_WARP_SCANS>;

struct Spans : CompactPlan {
  std::int64_t span;
  int element_size;
};

/// The block's sum of `value`. `before` gets that of the earlier threads.
__device__ std::int64_t scan(std::int64_t value, std::int64_t& before) {
  __shared__ Scan::TempStorage storage;
  std::int64_t total = 0;
  Scan(storage).ExclusiveSum(value, before, total);
  __syncthreads();
  return total;
}

/// A bit for each of the elements from `first` on that is kept.
__device__ unsigned kept_mask(const Spans& plan, std::int64_t first) {
  const int count = plan.count - first < kPerThread ? plan.count - first : kPerThread;
  double values[kPerThread];
  with_type(plan.type, [&]<typename T>(T) {
    load<T>(plan.dense + first * sizeof(T), sizeof(T), count, values);
  });
  unsigned mask = 0;
#pragma unroll
  for (int k = 0; k < kPerThread; ++k) {
    const bool keep = plan.has_threshold ? values[k] > plan.threshold : values[k] != 0;
    if (keep && k < count) mask |= 1U << k;
  }
  return mask;
}

__global__ void __launch_bounds__(kBlockThreads) count_kernel(const __grid_constant__ Spans plan) {
  std::int64_t kept = 0;
  for (std::int64_t at = threadIdx.x * kPerThread; at < plan.span; at += kTileElements) {
    kept += __popc(kept_mask(plan, blockIdx.x * plan.span + at));
  }
  std::int64_t before = 0;
  kept = scan(kept, before);
  if (threadIdx.x == 0) plan.span_counts[blockIdx.x] = kept;
}

__device__ void keep_element(const Spans& plan, std::int64_t from, std::int64_t to,
                             std::int64_t column) {
  const auto move = [&]<typename T>(T) {
    reinterpret_cast<T*>(plan.values)[to] = reinterpret_cast<const T*>(plan.dense)[from];
  };
  if (plan.element_size == 1) move(std::uint8_t{});
  if (plan.element_size == 2) move(std::uint16_t{});
  if (plan.element_size == 4) move(std::uint32_t{});
  if (plan.element_size == 8) move(std::uint64_t{});
  if (plan.index_size == 4) {
    reinterpret_cast<std::int32_t*>(plan.indices)[to] = static_cast<std::int32_t>(column);
  } else {
    reinterpret_cast<std::int64_t*>(plan.indices)[to] = column;
  }
}

__global__ void __launch_bounds__(kBlockThreads) place_kernel(const __grid_constant__ Spans plan) {
  std::int64_t placed = 0;
  for (unsigned span = threadIdx.x; span < blockIdx.x; span += kBlockThreads) {
    placed += plan.span_counts[span];
  }
  std::int64_t before = 0;
  placed = scan(placed, before);

  for (std::int64_t at = threadIdx.x * kPerThread; at < plan.span; at += kTileElements) {
    const std::int64_t first = blockIdx.x * plan.span + at;
    const unsigned mask = kept_mask(plan, first);
    const std::int64_t total = scan(__popc(mask), before);
    std::int64_t to = placed + before;
    std::int64_t row = (plan.first_column + first) / plan.columns;
    std::int64_t column = plan.first_column + first - row * plan.columns;
#pragma unroll 1
    for (int k = 0; k < kPerThread && first + k < plan.count; ++k) {
      if (mask >> k & 1) keep_element(plan, first + k, to++, column);
      if (++column < plan.columns) continue;
      plan.row_ends[row++] = to;
      column = 0;
    }
    placed += total;
  }
  if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 0) plan.counters->kept = placed;
}

}  // namespace

void launch_compaction(const CompactPlan& plan, cudaStream_t stream) {
  if (plan.count == 0) return;
  const Spans spans{plan, round_up(ceil_div(plan.count, kMaxCompactionSpans), kTileElements),
                    static_cast<int>(size_of(plan.type))};
  const Grid grid{ceil_div(plan.count, spans.span)};
  launch(count_kernel, grid, stream, spans);
  launch(place_kernel, grid, stream, spans);
}

}  // namespace restride::gpu
