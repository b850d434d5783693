#include "kernels/cuda/fused.h"
#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/lookups.cuh"
#include "kernels/cuda/values.cuh"

namespace restride::gpu {
namespace {

/// `at`, moved by `count` strides.
__device__ Offsets advanced(const Offsets& at, const Offsets& stride, int count = 1) {
  return {at.source + count * stride.source, at.target + count * stride.target,
          at.reference + count * stride.reference, at.position + count * stride.position};
}

template <int K>
__device__ Strand strand_at(const Strands& strands, const Offsets& at, bool exists) {
  const int left = strands.extent - at.position;
  const int spacing = strands.step.position;
  int count = K;
  if (left <= (K - 1) * spacing) count = (left + spacing - 1) / spacing;
  return {advanced(strands.origin, at), strands.step, exists ? count : 0};
}

template <typename C, int K>
__device__ __forceinline__ void convert_strand(const Recipe& recipe, DType type,
                                               const Strand& strand) {
  C values[K];
  report_floored(recipe, read_values(recipe, type, strand, values));
  write_values(recipe, strand, values);
}

template <typename C, int K>
__global__ void __launch_bounds__(kBlockThreads, 4)
    direct_kernel(const __grid_constant__ DirectPlan plan) {
  const std::uint32_t thread = blockIdx.x * kBlockThreads + threadIdx.x;
  convert_strand<C, K>(
      plan.recipe, plan.strands.source_type,
      strand_at<K>(plan.strands, plan.threads[thread], thread < plan.threads.size));
}

constexpr int kTileElements = kFusedTileSide * kFusedTileSide;

/// What one thread reads of a tile, and what it writes, for the first of `frames`.
struct TileShare {
  Strand in;
  Strand out;
  int frames;
};

template <int K>
__device__ __forceinline__ TileShare share_of_tile(const TiledPlan& plan) {
  std::uint32_t index = blockIdx.x;
  const int top_in_band = plan.band_tiles.split(index) * kFusedTileSide;
  const int left = plan.tiles_across.split(index) * kFusedTileSide;
  const int frame = plan.frame_groups.split(index) * plan.block_frames;
  Offsets corner = advanced(advanced(plan.origin, plan.outer[index]), plan.frames.stride, frame);
  corner = advanced(advanced(corner, plan.across.stride, left), plan.down.stride, top_in_band);
  const int columns = static_cast<int>(plan.across.extent.value) - left;
  const int rows = static_cast<int>(plan.down.extent.value) - corner.position - top_in_band;
  const int lane = threadIdx.x % kFusedTileSide;
  const int first = threadIdx.x / kFusedTileSide * K;
  const auto strand = [&](const Offsets& lanes, int lane_count, const Offsets& step, int count) {
    return Strand{advanced(advanced(corner, lanes, lane), step, first), step,
                  lane < lane_count ? count - first : 0};
  };
  return {strand(plan.across.stride, columns, plan.down.stride, rows),
          strand(plan.down.stride, rows, plan.across.stride, columns),
          min(plan.block_frames, static_cast<int>(plan.frames.extent.value) - frame)};
}

/// Exchanges what the block's threads have read for what they will write.
template <typename C, int K>
__device__ __forceinline__ void turn_tile(C (&values)[K]) {
  __shared__ C tile[kFusedTileSide][kFusedTileSide + 1];
  const int lane = threadIdx.x % kFusedTileSide;
  const int first = threadIdx.x / kFusedTileSide * K;
#pragma unroll
  for (int k = 0; k < K; ++k) tile[first + k][lane] = values[k];
  __syncthreads();
#pragma unroll
  for (int k = 0; k < K; ++k) values[k] = tile[lane][first + k];
}

template <typename C, int K>
__global__ void __launch_bounds__(kTileElements / K, K / 4)
    tiled_kernel(const __grid_constant__ TiledPlan plan) {
  const TileShare share = share_of_tile<K>(plan);
  C values[K];
  report_floored(plan.recipe, read_values(plan.recipe, plan.source_type, share.in, values));
  turn_tile(values);
  write_values(plan.recipe, share.out, values);
}

constexpr int kFramesDepth = depth_of(Carrier::kFloat);
constexpr int kFramesThreads = kTileElements / kFramesDepth;

template <bool kIsWhole>
__device__ __forceinline__ void turn_frames(const TiledPlan& plan, const TileShare& share) {
  constexpr int K = kFramesDepth;
  // Registers would hold them too, but for fewer blocks.
  extern __shared__ float2 references[];
  const Operands& operands = plan.recipe.operands;
  Strand in = share.in;
  Strand out = share.out;
  if (kIsWhole) in.count = out.count = K;
#pragma unroll
  for (int k = 0; k < K; ++k) {
    const std::int64_t at = in.at.reference + k * in.step.reference;
    const auto fetch = [&](const std::byte* frame, float neutral) {
      return k < in.count && frame != nullptr ? __ldg(reinterpret_cast<const float*>(frame) + at)
                                              : neutral;
    };
    references[k * kFramesThreads + threadIdx.x] = {fetch(operands.dark, 0),
                                                    fetch(operands.gain, 1)};
  }

#pragma unroll 1
  for (int frames = share.frames; frames > 0; --frames) {
    const std::byte* source = operands.source + in.at.source;
    // Between them, the threads ask the cache for the next frame's tile.
    if (const int row = threadIdx.x % K; frames > 1 && row < in.count) {
      asm volatile("prefetch.global.L2 [%0];" ::"l"(source + plan.frames.stride.source +
                                                    row * in.step.source));
    }
    float values[K];
    with_type(plan.source_type,
              [&]<typename T>(T) { load<T>(source, in.step.source, in.count, values); });
#pragma unroll
    for (int k = 0; k < K; ++k) {
      const auto [dark, gain] = references[k * kFramesThreads + threadIdx.x];
      values[k] = (values[k] - dark) / gain;
    }
    if (plan.recipe.minus_log) report_floored(plan.recipe, take_logarithms(in.count, values));
    // Every thread has taken its share of the frame before.
    __syncthreads();
    turn_tile(values);
    store_values(plan.recipe, out, values);
    in.at.source += plan.frames.stride.source;
    out.at.target += plan.frames.stride.target;
  }
}

/// The same tile of several frames. The references are four times the size of 16-bit pixels, so
/// fetching them for each frame would set the pace. It has no registers left to clip or rescale.
__global__ void __launch_bounds__(kFramesThreads, 4)
    tiled_frames_kernel(const __grid_constant__ TiledPlan plan) {
  const TileShare share = share_of_tile<kFramesDepth>(plan);
  // A whole tile needs no test for each element.
  if (__syncthreads_and(min(share.in.count, share.out.count) >= kFramesDepth)) {
    turn_frames<true>(plan, share);
  } else {
    turn_frames<false>(plan, share);
  }
}

/// The sum over aligned groups of `members` threads. The whole warp calls this.
__device__ double team_sum(double sum, int members) {
  for (int distance = members / 2; distance > 0; distance /= 2) {
    sum += __shfl_xor_sync(kWholeWarp, sum, distance);
  }
  return sum;
}

template <typename C>
__device__ C bin_value(const Recipe& recipe, double sum, std::uint32_t bin_size) {
  return recipe.bin_mean ? static_cast<C>(sum) / static_cast<C>(bin_size) : static_cast<C>(sum);
}

constexpr int kHugeBinThreads = kWarpSize * kWarpSize;

template <typename C>
__global__ void __launch_bounds__(kHugeBinThreads)
    huge_bins_kernel(const __grid_constant__ HugeBinsPlan plan) {
  __shared__ double warp_sums[kWarpSize];
  const Offsets output = plan.outputs[blockIdx.x];
  double sum = 0;
  unsigned floored = 0;
  for (std::uint32_t thread = threadIdx.x; thread < plan.threads.size; thread += kHugeBinThreads) {
    const Strand strand =
        strand_at<kBatchDepth>(plan.strands, advanced(output, plan.threads[thread]), true);
    C values[kBatchDepth];
    floored += read_values(plan.recipe, plan.strands.source_type, strand, values);
#pragma unroll
    for (int k = 0; k < kBatchDepth; ++k) sum += k < strand.count ? values[k] : 0;
  }
  report_floored(plan.recipe, floored);
  sum = team_sum(sum, kWarpSize);
  if (threadIdx.x % kWarpSize == 0) warp_sums[threadIdx.x / kWarpSize] = sum;
  __syncthreads();
  if (threadIdx.x >= kWarpSize) return;
  C value[] = {
      bin_value<C>(plan.recipe, team_sum(warp_sums[threadIdx.x], kWarpSize), plan.bin_size)};
  write_values(plan.recipe, {advanced(plan.strands.origin, output), {}, threadIdx.x == 0}, value);
}

__device__ const BatchItem& item_of(const BatchPlan& plan, std::int64_t warp) {
  std::int64_t low = 0;
  for (std::int64_t high = plan.item_count; high - low > 1;) {
    const std::int64_t middle = (low + high) / 2;
    (plan.items[middle].first_warp <= warp ? low : high) = middle;
  }
  return plan.items[low];
}

template <typename C, bool kLooksUp>
__global__ void __launch_bounds__(kBlockThreads, 2)
    batch_kernel(const __grid_constant__ BatchPlan plan) {
  constexpr int K = kBatchDepth;
  const std::int64_t warp = (std::int64_t{blockIdx.x} * kBlockThreads + threadIdx.x) / kWarpSize;
  if (warp >= plan.warps) return;
  const BatchItem item = item_of(plan, warp);
  const Axis* axes = plan.axes + item.first_axis;
  const std::int64_t thread = (warp - item.first_warp) * kWarpSize + threadIdx.x % kWarpSize;
  const auto team = static_cast<std::uint32_t>(thread >> item.team_shift);
  const DType type = item.strands.source_type;
  Strand strand = strand_at<K>(item.strands, locate(axes, item.rank, team), team < item.teams);
  if (!kLooksUp && item.is_move) return convert_strand<Bits, K>(plan.recipe, type, strand);

  const int members = 1 << item.team_shift;
  const int member = threadIdx.x & (members - 1);
  C values[K];
  double sums[K] = {};
  unsigned floored = 0;
  for (std::uint32_t bin = member; bin < item.bin_size; bin += members) {
    const Offsets at = advanced(strand.at, locate(axes + item.rank, item.bin_rank, bin));
    const Strand terms{at, strand.step, strand.count};
    if constexpr (kLooksUp) {
      const std::byte* source = plan.recipe.operands.source + at.source;
      with_type(type,
                [&]<typename T>(T) { load<T>(source, terms.step.source, terms.count, values); });
      if (!plan.lookups.bins_first)
        floored += correct_each(plan.recipe, plan.lookups, terms, values);
    } else {
      floored += read_values(plan.recipe, type, terms, values);
    }
#pragma unroll
    for (int k = 0; k < K; ++k) sums[k] += values[k];
  }
  if (item.bin_rank > 0) {
#pragma unroll
    for (int k = 0; k < K; ++k) {
      values[k] = bin_value<C>(plan.recipe, team_sum(sums[k], members), item.bin_size);
    }
    if (member != 0) strand.count = 0;
  }
  if constexpr (kLooksUp) {
    if (plan.lookups.bins_first) floored = correct_each(plan.recipe, plan.lookups, strand, values);
    rescale_each(plan.recipe, plan.lookups, strand, values);
  }
  report_floored(plan.recipe, floored);
  write_values(plan.recipe, strand, values);
}

/// Calls `visit` with a value of the carrier's type and its depth.
template <typename Visit>
void with_carrier(Carrier carrier, Visit visit) {
  switch (carrier) {
    case Carrier::kBits:
      return visit(Bits{}, std::integral_constant<int, depth_of(Carrier::kBits)>{});
    case Carrier::kFloat:
      return visit(float{}, std::integral_constant<int, depth_of(Carrier::kFloat)>{});
    case Carrier::kDouble:
      return visit(double{}, std::integral_constant<int, depth_of(Carrier::kDouble)>{});
  }
}

}  // namespace

void launch_huge_bins(const HugeBinsPlan& plan, cudaStream_t stream) {
  const bool is_double = plan.recipe.carrier == Carrier::kDouble;
  launch(is_double ? huge_bins_kernel<double> : huge_bins_kernel<float>,
         {plan.outputs.size, kHugeBinThreads}, stream, plan);
}

void launch_direct(const DirectPlan& plan, cudaStream_t stream) {
  with_carrier(plan.recipe.carrier, [&]<typename C, int K>(C, std::integral_constant<int, K>) {
    launch(direct_kernel<C, K>, {ceil_div(plan.threads.size, kBlockThreads)}, stream, plan);
  });
}

void launch_tiled(const TiledPlan& plan, cudaStream_t stream) {
  const std::int64_t tiles = std::int64_t{plan.outer.size} * plan.frame_groups.value *
                             plan.tiles_across.value * plan.band_tiles.value;
  if (plan.block_frames > 1) {
    constexpr int kReferenceBytes = kTileElements * sizeof(float2);
    check(cudaFuncSetAttribute(tiled_frames_kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               kReferenceBytes),
          "size a GPU kernel's shared memory");
    return launch(tiled_frames_kernel, {tiles, kFramesThreads, kReferenceBytes}, stream, plan);
  }
  with_carrier(plan.recipe.carrier, [&]<typename C, int K>(C, std::integral_constant<int, K>) {
    launch(tiled_kernel<C, K>, {tiles, kTileElements / K}, stream, plan);
  });
}

void launch_batch(const BatchPlan& plan, cudaStream_t stream) {
  const bool is_double = plan.recipe.carrier == Carrier::kDouble;
  const auto plain = is_double ? batch_kernel<double, false> : batch_kernel<float, false>;
  const auto looking_up = is_double ? batch_kernel<double, true> : batch_kernel<float, true>;
  launch(plan.looks_up ? looking_up : plain, {ceil_div(plan.warps, kBlockThreads / kWarpSize)},
         stream, plan);
}

}  // namespace restride::gpu
