#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace restride::cpu {

/// The SIMD copies for one element size. No pointer needs any alignment.
struct MoveKernels {
  /// Interleaving takes 2 to this many planes.
  static constexpr std::int64_t kMaxPlanes = 4;
  using Weave = void (*)(const std::byte* source, std::byte* target, std::int64_t plane_stride,
                         std::int64_t count);

  /// Copies the element at `source` and the `count - 1` before it.
  void (*reverse)(const std::byte* source, std::byte* target, std::int64_t count);
  /// The dense row at `source + rows[k]` becomes column k of `tile`.
  void (*transpose)(const std::byte* source, std::span<const std::int64_t> rows,
                    std::int64_t columns, std::byte* tile, std::int64_t tile_pitch);
  /// `count` pixels from planes and to planes, indexed by the number of planes less 2.
  std::array<Weave, kMaxPlanes - 1> interleave;
  std::array<Weave, kMaxPlanes - 1> deinterleave;
};

inline constexpr std::int64_t kCacheLine = 64;

inline std::int64_t bytes_to_line(const std::byte* address) {
  return static_cast<std::int64_t>(-reinterpret_cast<std::uintptr_t>(address) % kCacheLine);
}

/// A transposed tile, whose rows are parts of the target's.
struct TileRows {
  const std::byte* data;
  std::int64_t pitch;
  /// Those up to the next tile, and those that are filled in.
  std::int64_t own_bytes;
  std::int64_t filled_bytes;
  /// The tile before has written each row up to its first cache line boundary.
  bool follows_overlap;
};

/// Copies row k of the tile to `target + rows[k]` without first reading the target into the cache.
/// Only whole cache lines can go that way, so a row runs on to a boundary if it is filled that far.
/// Other threads see the result after `hwy::FlushStream`.
void stream_rows(const TileRows& tile, std::byte* target, std::span<const std::int64_t> rows);

/// The best for this processor. Null unless the size is 1, 2, 4 or 8.
const MoveKernels* move_kernels(std::int64_t element_size);

}  // namespace restride::cpu
