#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <functional>

#include "kernels/transform.h"

namespace restride::gpu {

/// Bytes in the widest access that a thread can make.
inline constexpr int kChunkBytes = 16;
/// Bytes in the smallest unit that the card's memory writes without merging.
inline constexpr int kSectorBytes = 32;
inline constexpr int kWarpSize = 32;
inline constexpr unsigned kWholeWarp = 0xffffffff;
inline constexpr int kBlockThreads = 256;

/// Divides numbers below 2^31 with one multiplication (Granlund and Montgomery).
struct Divisor {
  std::uint32_t value = 1;
  std::uint32_t magic = 0;
  std::uint32_t shift = 0;

  static Divisor of(std::int64_t value);

  /// Returns the remainder and leaves the quotient in `number`.
  __host__ __device__ std::uint32_t split(std::uint32_t& number) const {
    const auto high = static_cast<std::uint32_t>(std::uint64_t{number} * magic >> 32);
    const std::uint32_t quotient = (high + number) >> shift;
    const std::uint32_t remainder = number - quotient * value;
    number = quotient;
    return remainder;
  }
};

/// Offsets or strides, in the units of `Loop`.
struct Offsets {
  std::int64_t source = 0;
  std::int64_t target = 0;
  std::int64_t reference = 0;
  /// Counts along the one loop that was cut into pieces, so that the last piece can be short.
  std::int32_t position = 0;
};

struct Axis {
  Divisor extent;
  Offsets stride;

  static Axis of(const Loop& loop);
  /// The loop in pieces of `piece` indices, tracked by `Offsets::position`.
  static Axis in_pieces(const Loop& loop, std::int64_t piece);
};

/// Where the flat `index` lies among `axes`, which come fastest first.
__host__ __device__ inline Offsets locate(const Axis* axes, int rank, std::uint32_t index) {
  Offsets at;
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
  for (int axis = 0; axis < rank; ++axis) {
    const std::uint32_t step = axes[axis].extent.split(index);
    at.source += step * axes[axis].stride.source;
    at.target += step * axes[axis].stride.target;
    at.reference += step * axes[axis].stride.reference;
    at.position += static_cast<std::int32_t>(step) * axes[axis].stride.position;
  }
  return at;
}

/// Loops of run-time rank that a kernel addresses by one flat index.
struct Nest {
  int rank = 0;
  /// The number of indices.
  std::uint32_t size = 1;
  Axis axes[kMaxAxes + 1];

  /// Adds a slower axis.
  void push(const Axis& axis);
  /// Adds the loops whose bits are clear in `taken`, last first.
  void push_rest(const Loops& loops, std::uint32_t taken);

  __host__ __device__ Offsets operator[](std::uint32_t index) const {
    return locate(axes, rank, index);
  }
};

/// The bytes from a source's lowest element to its highest. Wide loads never leave them.
struct Bounds {
  const std::byte* begin = nullptr;
  const std::byte* end = nullptr;
};

/// The product of the extents.
std::int64_t index_count(const Loops& loops);

/// Offsets of the first byte that the loops read, and of the one after the last.
std::pair<std::int64_t, std::int64_t> source_range(const Transform& transform);

/// Visits parts of a transform that are small enough for 32-bit indices, each with at least one
/// loop. Byte offsets always have 64 bits.
void for_each_part(const Transform& transform, const std::function<void(const Transform&)>& visit);

}  // namespace restride::gpu
