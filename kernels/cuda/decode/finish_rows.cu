// Turns stored rows into staged ones, one warp to a row.

#include <type_traits>

#include "kernels/cuda/decode/collectives.cuh"
#include "kernels/cuda/decode/launch.h"
#include "kernels/cuda/launch.cuh"

namespace restride::gpu {
namespace {

/// A lane's consecutive pixels, which move as one vector where they are adjacent and aligned.
template <typename T>
struct alignas(sizeof(T) == 1 ? 8 : 16) PixelRun {
  static constexpr std::uint32_t kCount = sizeof(T) == 1 ? 8 : 16 / sizeof(T);
  T values[kCount];

  __device__ static bool fits(const void* address) {
    return reinterpret_cast<std::uintptr_t>(address) % sizeof(PixelRun) == 0;
  }
};

template <typename T>
__device__ T swap_bytes(T value) {
  if constexpr (sizeof(T) == 8) {
    const std::uint64_t high = swap_bytes(static_cast<std::uint32_t>(value));
    return high << 32 | swap_bytes(static_cast<std::uint32_t>(value >> 32));
  } else {
    return static_cast<T>(__byte_perm(value, 0, 0x0123) >> (32 - 8 * sizeof(T)));
  }
}

/// Samples of under 16 bits, high bit first. Touches only the bytes that hold the sample.
__device__ std::uint32_t unpack_sample(const std::uint8_t* row, std::uint32_t column,
                                       std::uint32_t bits) {
  const std::uint64_t position = std::uint64_t{column} * bits;
  const std::uint8_t* bytes = row + position / 8;
  const std::uint32_t end = position % 8 + bits;
  std::uint32_t window = bytes[0] << 16;
  if (end > 8) window |= bytes[1] << 8;
  if (end > 16) window |= bytes[2];
  return window >> (24 - end) & ((1U << bits) - 1);
}

/// An uncompressed strip may start at any byte of its file.
template <typename T>
__device__ T load_element(const std::uint8_t* bytes) {
  if (reinterpret_cast<std::uintptr_t>(bytes) % sizeof(T) == 0)
    return *reinterpret_cast<const T*>(bytes);
  T value = 0;
#pragma unroll
  for (std::uint32_t at = 0; at < sizeof(T); ++at) value |= T{bytes[at]} << 8 * at;
  return value;
}

/// Columns `first`, `first + step` and so on of a stored row, and zeros from `end` on.
template <typename T>
__device__ PixelRun<T> load_run(const Encoding& encoding, const std::uint8_t* row,
                                std::uint32_t first, std::uint32_t step, std::uint32_t end) {
  using Run = PixelRun<T>;
  Run run{};
  if (encoding.codec == Codec::kZeros) return run;
  const std::uint8_t* start = row + first * sizeof(T);
  const bool is_packed = sizeof(T) <= 2 && encoding.bits < 8 * sizeof(T);
  if (!is_packed && step == 1 && first + Run::kCount <= end && Run::fits(start)) {
    run = *reinterpret_cast<const Run*>(start);
  } else {
#pragma unroll
    for (std::uint32_t at = 0; at < Run::kCount; ++at) {
      const std::uint32_t column = first + at * step;
      if (column >= end) continue;
      run.values[at] = is_packed ? unpack_sample(row, column, encoding.bits)
                                 : load_element<T>(row + column * sizeof(T));
    }
  }
  if (encoding.big_endian && !is_packed) {
#pragma unroll
    for (T& value : run.values) value = swap_bytes(value);
  }
  return run;
}

/// As `load_run`, where each byte of an element has a plane of its own.
template <typename T>
__device__ PixelRun<T> gather_run(const SegmentJob& job, const std::uint8_t* row,
                                  std::uint32_t first, std::uint32_t step, std::uint32_t end) {
  const bool is_high_first = job.encoding.big_endian || job.encoding.predictor == 3;
  PixelRun<T> run{};
#pragma unroll
  for (std::uint32_t at = 0; at < PixelRun<T>::kCount; ++at) {
    const std::uint32_t column = first + at * step;
    if (column >= end) continue;
    T value = 0;
#pragma unroll
    for (std::uint32_t plane = 0; plane < sizeof(T); ++plane) {
      value |= T{row[column + plane * job.plane_stride]} << 8 * plane;
    }
    run.values[at] = is_high_first ? swap_bytes(value) : value;
  }
  return run;
}

/// Stores the run's kept columns. `first` counts from the first of them, and may have wrapped.
template <typename T>
__device__ void store_run(const PixelRun<T>& run, T* row, std::uint32_t first, std::uint32_t step,
                          std::uint32_t kept) {
  using Run = PixelRun<T>;
  if (step == 1 && first < kept && first + Run::kCount <= kept && Run::fits(row + first)) {
    *reinterpret_cast<Run*>(row + first) = run;
    return;
  }
#pragma unroll
  for (std::uint32_t at = 0; at < Run::kCount; ++at) {
    const std::uint32_t column = first + at * step;
    if (column < kept) row[column] = run.values[at];
  }
}

template <typename T>
__device__ void finish_row(const SegmentJob& job, const std::uint8_t* stored,
                           std::uint8_t* staged) {
  using Run = PixelRun<T>;
  using Sum = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
  const Encoding encoding = job.encoding;
  const std::uint32_t first_kept = job.first_column;
  const std::uint32_t kept = job.kept_columns;
  const std::uint32_t end = first_kept + kept;
  // Differences add up from the row's start, for each sample by itself.
  const bool is_predicted = encoding.predictor == 2;
  const std::uint32_t step = is_predicted ? encoding.samples : 1;
  const std::uint32_t lane_offset = threadIdx.x % kWarpSize * Run::kCount * step;

  for (std::uint32_t sample = 0; sample < step; ++sample) {
    Sum carried = 0;
    for (std::uint32_t base = is_predicted ? sample : first_kept; base < end;
         base += kWarpSize * Run::kCount * step) {
      Run run = load_run<T>(encoding, stored, base + lane_offset, step, end);
      if (is_predicted) {
        Sum own = 0;
#pragma unroll
        for (const T value : run.values) own += value;
        const Sum through_lane = carried + warp_running_sum(own);
        carried = __shfl_sync(kWholeWarp, through_lane, kWarpSize - 1);
        Sum sum = through_lane - own;
#pragma unroll
        for (T& value : run.values) value = static_cast<T>(sum += value);
      }
      store_run(run, reinterpret_cast<T*>(staged), base + lane_offset - first_kept, step, kept);
    }
  }
}

/// Adds each pair of bytes by itself.
template <typename Sum>
__device__ Sum add_bytes(Sum a, Sum b) {
  constexpr auto kTops = static_cast<Sum>(0x8080808080808080);
  return ((a & ~kTops) + (b & ~kTops)) ^ ((a ^ b) & kTops);
}

/// Turns the run into running sums of bytes along the warp, and moves `carried` to their end.
template <typename T, typename Sum>
__device__ void sum_bytes(PixelRun<T>& run, Sum& carried) {
  Sum sum = 0;
#pragma unroll
  for (T& value : run.values) value = static_cast<T>(sum = add_bytes<Sum>(sum, value));
#pragma unroll
  for (unsigned distance = 1; distance < kWarpSize; distance *= 2) {
    const Sum earlier = __shfl_up_sync(kWholeWarp, sum, distance);
    if (threadIdx.x % kWarpSize >= distance) sum = add_bytes(sum, earlier);
  }
  sum = add_bytes(sum, carried);
  const Sum earlier = __shfl_up_sync(kWholeWarp, sum, 1);
  const Sum before = threadIdx.x % kWarpSize == 0 ? carried : earlier;
  carried = __shfl_sync(kWholeWarp, sum, kWarpSize - 1);
#pragma unroll
  for (T& value : run.values) value = static_cast<T>(add_bytes<Sum>(before, value));
}

/// A row that is shuffled, or has the floating-point predictor. That takes differences of bytes
/// through all of a row's planes, so each plane starts from the totals of the higher ones.
template <typename T>
__device__ void finish_planes(const SegmentJob& job, const std::uint8_t* stored,
                              std::uint8_t* staged) {
  using Run = PixelRun<T>;
  using Sum = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
  const std::uint32_t end = job.first_column + job.kept_columns;
  const bool is_predicted = job.encoding.predictor == 3;
  const std::uint32_t step = is_predicted ? job.encoding.samples : 1;
  const std::uint32_t lane_offset = threadIdx.x % kWarpSize * Run::kCount * step;
  const std::uint32_t stride = kWarpSize * Run::kCount * step;

  for (std::uint32_t sample = 0; sample < step; ++sample) {
    Sum totals = 0;
    for (std::uint32_t base = sample; is_predicted && base < job.plane_stride; base += stride) {
      Run run = gather_run<T>(job, stored, base + lane_offset, step, job.plane_stride);
      sum_bytes(run, totals);
    }
    Sum carried = 0;
    while ((totals >>= 8) != 0) carried = add_bytes(carried, totals);
    for (std::uint32_t base = is_predicted ? sample : job.first_column; base < end;
         base += stride) {
      Run run = gather_run<T>(job, stored, base + lane_offset, step, end);
      if (is_predicted) sum_bytes(run, carried);
      store_run(run, reinterpret_cast<T*>(staged), base + lane_offset - job.first_column, step,
                job.kept_columns);
    }
  }
}

template <typename T, bool HasPlanes>
__device__ void finish(const SegmentJob& job, const std::uint8_t* stored, std::uint8_t* staged) {
  if (HasPlanes && job.plane_stride != 0) return finish_planes<T>(job, stored, staged);
  finish_row<T>(job, stored, staged);
}

/// What was not decoded still holds an earlier block, maybe another client's, and the block's
/// output may be memory that this client can see.
__device__ void clear_row(const SegmentJob& job, std::uint8_t* staged) {
  const std::uint32_t bytes = job.kept_columns * job.element_size;
  for (std::uint32_t at = threadIdx.x % kWarpSize; at < bytes; at += kWarpSize) staged[at] = 0;
}

template <bool HasPlanes>
__global__ void __launch_bounds__(kBlockThreads) finish_rows(DecodeArguments arguments) {
  const std::uint32_t warps_per_job = arguments.warps_per_job;
  const std::uint32_t warp = blockIdx.x * (kBlockThreads / kWarpSize) + threadIdx.x / kWarpSize;
  if (warp / warps_per_job >= arguments.job_count) return;
  const SegmentJob& job = arguments.jobs[warp / warps_per_job];
  const std::uint8_t* rows =
      (job.is_expanded ? arguments.expanded : arguments.input) + job.rows_offset;
  const bool has_failed = *arguments.failed != 0;

  for (std::uint32_t row = warp % warps_per_job; row < job.kept_rows; row += warps_per_job) {
    const std::uint8_t* stored = rows + row * job.kept_row_stride;
    std::uint8_t* staged = arguments.staged + job.staged_offset + row * arguments.pitch;
    if (has_failed) {
      clear_row(job, staged);
      continue;
    }
    if (job.element_size == 1) finish<std::uint8_t, HasPlanes>(job, stored, staged);
    if (job.element_size == 2) finish<std::uint16_t, HasPlanes>(job, stored, staged);
    if (job.element_size == 4) finish<std::uint32_t, HasPlanes>(job, stored, staged);
    if (job.element_size == 8) finish<std::uint64_t, HasPlanes>(job, stored, staged);
  }
}

}  // namespace

void launch_finish(const DecodeArguments& arguments, bool has_planes, cudaStream_t stream) {
  const std::int64_t warps = std::int64_t{arguments.job_count} * arguments.warps_per_job;
  launch(has_planes ? finish_rows<true> : finish_rows<false>,
         {ceil_div(warps, kBlockThreads / kWarpSize)}, stream, arguments);
}

}  // namespace restride::gpu
