// Two kernels. For the 3 x 3 median of aligned rows, a thread takes 16 bytes of several rows, and
// sorts each triple of a row once for the three medians that hold it. Otherwise it takes one
// element.

#include <algorithm>

#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/outliers.h"
#include "kernels/outlier_rule.h"
#include "restride/error.h"

namespace restride::gpu {
namespace {

constexpr int kBandRows = 8;

/// A frame's axis, as a grid's threads take it.
struct FrameAxis {
  Divisor threads;
  /// Where the first thread starts, and the distance to the next.
  int first;
  int step;
  int last;
  int extent;
  std::int64_t stride;

  static FrameAxis of(const StencilAxis& axis, std::int64_t first, std::int64_t step) {
    return {Divisor::of((axis.last() - first) / step + 1),
            static_cast<int>(first),
            static_cast<int>(step),
            static_cast<int>(axis.last()),
            static_cast<int>(axis.extent),
            axis.stride};
  }
  __device__ int split(std::uint32_t& thread) const { return first + threads.split(thread) * step; }
  __device__ std::int64_t offset(int index) const {
    return stencil::reflected(index, extent) * stride;
  }
};

struct StencilGrid {
  const std::byte* from;
  std::byte* to;
  std::uint32_t threads;
  Divisor depth;
  FrameAxis columns;
  FrameAxis rows;
  Nest frames;
};

template <typename Rule>
struct OutlierPlan {
  StencilGrid grid;
  Rule rule;
};

/// The keys of neighbouring pixels that one instruction compares.
template <typename Bits>
struct Lanes {
  static constexpr int kCount = 1;
  /// A whole register, since part of one takes several instructions to compare.
  std::conditional_t<sizeof(Bits) == 8, Bits, std::uint32_t> keys;

  static __device__ Lanes of(const Bits* from) { return {from[0]}; }
  __device__ Bits operator[](int) const { return keys; }
  friend __device__ Lanes lower(Lanes a, Lanes b) { return {min(a.keys, b.keys)}; }
  friend __device__ Lanes higher(Lanes a, Lanes b) { return {max(a.keys, b.keys)}; }
};

template <>
struct Lanes<std::uint16_t> {
  static constexpr int kCount = 2;
  std::uint32_t keys;

  static __device__ Lanes of(const std::uint16_t* from) {
    return {from[0] | std::uint32_t{from[1]} << 16};
  }
  __device__ std::uint16_t operator[](int lane) const { return keys >> 16 * lane; }
  friend __device__ Lanes lower(Lanes a, Lanes b) { return {__vminu2(a.keys, b.keys)}; }
  friend __device__ Lanes higher(Lanes a, Lanes b) { return {__vmaxu2(a.keys, b.keys)}; }
};

template <int Size, typename Rule>
__global__ void __launch_bounds__(kBlockThreads)
    outlier_element_kernel(const __grid_constant__ OutlierPlan<Rule> plan) {
  using Bits = typename Rule::Bits;
  const StencilGrid& grid = plan.grid;
  std::uint32_t thread = blockIdx.x * kBlockThreads + threadIdx.x;
  if (thread >= grid.threads) return;
  const std::int64_t sample = grid.depth.split(thread) * sizeof(Bits);
  const int column = grid.columns.split(thread);
  const int row = grid.rows.split(thread);
  const std::int64_t frame = grid.frames[thread].source + sample;
  std::int64_t rows[Size];
  std::int64_t columns[Size];
#pragma unroll
  for (int at = 0; at < Size; ++at) {
    rows[at] = frame + grid.rows.offset(row + at - Size / 2);
    columns[at] = grid.columns.offset(column + at - Size / 2);
  }
  const auto offset = [&](int at) { return rows[at / Size] + columns[at % Size]; };
  const auto load = [&](int at) {
    return __ldg(reinterpret_cast<const Bits*>(grid.from + offset(at)));
  };
  Lanes<Bits> keys[Size * Size];
#pragma unroll
  for (int at = 0; at < Size * Size; ++at) keys[at] = {Rule::key_of(load(at))};
  constexpr int kMiddle = Size * Size / 2;
  *reinterpret_cast<Bits*>(grid.to + offset(kMiddle)) =
      plan.rule.cleaned(load(kMiddle), stencil::median_of(keys)[0]);
}

template <typename Bits>
struct alignas(kChunkBytes) RowChunk {
  static constexpr int kCount = kChunkBytes / sizeof(Bits);
  Bits pixels[kCount];
};

template <typename Rule>
__global__ void __launch_bounds__(kBlockThreads)
    outlier_band_kernel(const __grid_constant__ OutlierPlan<Rule> plan) {
  using Bits = typename Rule::Bits;
  using Chunk = RowChunk<Bits>;
  using Keys = Lanes<Bits>;
  constexpr int kWords = Chunk::kCount / Keys::kCount;
  const StencilGrid& grid = plan.grid;
  std::uint32_t thread = blockIdx.x * kBlockThreads + threadIdx.x;
  if (thread >= grid.threads) return;
  const int column = grid.columns.split(thread);
  const int top = grid.rows.split(thread);
  const std::int64_t start = grid.frames[thread].source + column * std::int64_t{sizeof(Bits)};
  // The chunk's last pixel in the frame, which at the edge is its own right neighbour.
  const int last = grid.columns.extent - 1 - column;

  Chunk chunks[kBandRows + 2];
  Bits before[kBandRows + 2];
  Bits after[kBandRows + 2];
#pragma unroll
  for (int at = 0; at < kBandRows + 2; ++at) {
    const int row = min(max(top + at - 1, 0), grid.rows.extent - 1);
    const auto* pixels = reinterpret_cast<const Bits*>(grid.from + start + row * grid.rows.stride);
    const uint4 words = __ldg(reinterpret_cast<const uint4*>(pixels));
    memcpy(&chunks[at], &words, sizeof(words));
    before[at] = __ldg(pixels - min(column, 1));
    after[at] = __ldg(pixels + min(last, Chunk::kCount));
  }
  if (last < Chunk::kCount - 1) {
#pragma unroll
    for (int at = 0; at < kBandRows + 2; ++at) {
#pragma unroll
      for (int pixel = 1; pixel < Chunk::kCount; ++pixel) {
        if (pixel > last) chunks[at].pixels[pixel] = after[at];
      }
    }
  }

  stencil::SortedThree<Keys> triples[kBandRows + 2][kWords];
#pragma unroll
  for (int at = 0; at < kBandRows + 2; ++at) {
    Bits keys[Chunk::kCount + 2];
    keys[0] = Rule::key_of(before[at]);
    keys[Chunk::kCount + 1] = Rule::key_of(after[at]);
#pragma unroll
    for (int pixel = 0; pixel < Chunk::kCount; ++pixel) {
      keys[pixel + 1] = Rule::key_of(chunks[at].pixels[pixel]);
    }
#pragma unroll
    for (int word = 0; word < kWords; ++word) {
      const Bits* left = keys + word * Keys::kCount;
      triples[at][word] = stencil::sorted(Keys::of(left), Keys::of(left + 1), Keys::of(left + 2));
    }
    if (at < 2) continue;
    Chunk cleaned;
#pragma unroll
    for (int pixel = 0; pixel < Chunk::kCount; ++pixel) {
      const int word = pixel / Keys::kCount;
      // The rows that two medians share come first, so that they are compared once.
      const int alone = at % 2 == 0 ? at - 2 : at;
      const int pair = at % 2 == 0 ? at - 1 : at - 2;
      const Keys medians =
          stencil::median_of(triples[pair][word], triples[pair + 1][word], triples[alone][word]);
      cleaned.pixels[pixel] =
          plan.rule.cleaned(chunks[at - 1].pixels[pixel], medians[pixel % Keys::kCount]);
    }
    const int row = top + at - 2;
    if (row > grid.rows.last) return;
    uint4 words;
    memcpy(&words, &cleaned, sizeof(words));
    *reinterpret_cast<uint4*>(grid.to + start + row * grid.rows.stride) = words;
  }
}

bool suits_bands(const Stencil& work) {
  const auto is_aligned = [](const Loop& loop) { return loop.source % kChunkBytes == 0; };
  return work.outliers.size == 3 && work.columns.stride == size_of(work.type) &&
         work.rows.step == 1 && work.rows.stride % kChunkBytes == 0 &&
         std::ranges::all_of(work.frames, is_aligned);
}

/// Halves the slowest loop that can be, until a part has few enough elements for 32-bit indices.
template <typename Visit>
void for_each_stencil_part(Stencil work, std::int64_t offset, const Visit& visit) {
  const std::int64_t elements =
      index_count(work.frames) * work.rows.count * work.columns.count * work.depth;
  if (elements <= INT32_MAX) return visit(work, offset);
  Stencil rest = work;
  const auto* loop =
      std::ranges::find_if(work.frames, [](const Loop& at) { return at.extent > 1; });
  std::int64_t distance = 0;
  if (loop != work.frames.end()) {
    const std::size_t at = loop - work.frames.begin();
    rest.frames[at].extent -= work.frames[at].extent /= 2;
    distance = loop->extent * loop->source;
  } else {
    const auto axis = work.rows.count > 1 ? &Stencil::rows : &Stencil::columns;
    (rest.*axis).count -= (work.*axis).count /= 2;
    (rest.*axis).first += (work.*axis).count * (work.*axis).step;
  }
  for_each_stencil_part(work, offset, visit);
  for_each_stencil_part(rest, offset + distance, visit);
}

void launch_part(const Stencil& work, const std::byte* from, std::byte* to, cudaStream_t stream) {
  const bool in_bands = suits_bands(work);
  const std::int64_t width = kChunkBytes / size_of(work.type);
  const StencilAxis& columns = work.columns;
  StencilGrid grid{from,
                   to,
                   0,
                   Divisor::of(work.depth),
                   in_bands ? FrameAxis::of(columns, columns.first / width * width, width)
                            : FrameAxis::of(columns, columns.first, columns.step),
                   FrameAxis::of(work.rows, work.rows.first, in_bands ? kBandRows : work.rows.step),
                   {}};
  grid.frames.push_rest(work.frames, 0);
  grid.threads =
      grid.depth.value * grid.columns.threads.value * grid.rows.threads.value * grid.frames.size;
  stencil::with_rule(work.type, work.outliers, [&]<typename Rule>(const Rule& rule) {
    const auto by_element =
        work.outliers.size == 3 ? outlier_element_kernel<3, Rule> : outlier_element_kernel<5, Rule>;
    launch(in_bands ? outlier_band_kernel<Rule> : by_element,
           {ceil_div(grid.threads, kBlockThreads)}, stream, OutlierPlan<Rule>{grid, rule});
  });
}

}  // namespace

void launch_outliers(const Stencil& stencil, const std::byte* from, std::byte* to,
                     cudaStream_t stream) {
  if (std::max({stencil.rows.extent, stencil.columns.extent, stencil.depth}) >= 1 << 30) {
    throw Error(ErrorCode::kLimitExceeded,
                "--outliers on a GPU takes blocks less than 2^30 long: give --backend cpu");
  }
  for_each_stencil_part(stencil, 0, [&](const Stencil& part, std::int64_t offset) {
    launch_part(part, from + offset, to + offset, stream);
  });
}

}  // namespace restride::gpu
