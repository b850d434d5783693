// No include guard: dispatch.cpp includes this once per instruction set.

#include <hwy/highway.h>

#include <cstring>

#include "kernels/cpu/move_kernels.h"

HWY_BEFORE_NAMESPACE();
namespace restride::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
constexpr std::int64_t kSize = sizeof(T);

template <typename D>
HWY_INLINE hn::Vec<D> load_at(D tag, const std::byte* from) {
  return hn::LoadU(tag, reinterpret_cast<const hn::TFromD<D>*>(from));
}

template <typename D>
HWY_INLINE void store_at(hn::Vec<D> vector, D tag, std::byte* to) {
  hn::StoreU(vector, tag, reinterpret_cast<hn::TFromD<D>*>(to));
}

template <typename T>
void reverse_row(const std::byte* source, std::byte* target, std::int64_t count) {
  std::int64_t done = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::Full128<std::uint8_t> tag;
  constexpr std::int64_t kLanes = 16 / kSize<T>;
  std::array<std::uint8_t, 16> order{};
  for (std::size_t byte = 0; byte < order.size(); ++byte) order[byte] = byte ^ (16 - sizeof(T));
  const auto shuffle = hn::LoadU(tag, order.data());
  for (; done + kLanes <= count; done += kLanes) {
    const auto forward = load_at(tag, source - (done + kLanes - 1) * kSize<T>);
    store_at(hn::TableLookupBytes(forward, shuffle), tag, target + done * kSize<T>);
  }
#endif
  for (; done < count; ++done) {
    std::memcpy(target + done * kSize<T>, source - done * kSize<T>, sizeof(T));
  }
}

#if HWY_TARGET != HWY_SCALAR && !HWY_HAVE_SCALABLE
/// Transposes one square of 16-byte rows in each 128-bit block of the vectors, in registers.
template <typename D>
HWY_INLINE void transpose_squares(D tag, const std::byte* source, const std::int64_t* rows,
                                  std::byte* tile, std::int64_t tile_pitch) {
  using T = hn::TFromD<D>;
  constexpr int kSide = 16 / sizeof(T);
  hn::Vec<D> now[kSide];
  hn::Vec<D> next[kSide];
#pragma GCC unroll 16
  for (int row = 0; row < kSide; ++row) now[row] = load_at(tag, source + rows[row]);
#pragma GCC unroll 4
  for (int round = 0; round < __builtin_ctz(kSide); ++round) {
#pragma GCC unroll 8
    for (int row = 0; row < kSide / 2; ++row) {
      next[2 * row] = hn::InterleaveLower(tag, now[row], now[row + kSide / 2]);
      next[2 * row + 1] = hn::InterleaveUpper(tag, now[row], now[row + kSide / 2]);
    }
#pragma GCC unroll 16
    for (int row = 0; row < kSide; ++row) now[row] = next[row];
  }
#pragma GCC unroll 16
  for (int row = 0; row < kSide; ++row) {
    if constexpr (hn::MaxLanes(D()) == kSide) {
      store_at(now[row], tag, tile + row * tile_pitch);
    } else {
      const hn::Half<D> half;
      store_at(hn::LowerHalf(half, now[row]), half, tile + row * tile_pitch);
      store_at(hn::UpperHalf(half, now[row]), half, tile + (row + kSide) * tile_pitch);
    }
  }
}

/// Returns false when the tile is smaller than the vectors' squares.
template <typename D>
HWY_INLINE bool transpose_vectors(D tag, const std::byte* source,
                                  std::span<const std::int64_t> rows, std::int64_t columns,
                                  std::byte* tile, std::int64_t tile_pitch) {
  constexpr std::int64_t kBytes = kSize<hn::TFromD<D>>;
  constexpr std::int64_t kSide = 16 / kBytes;
  constexpr std::int64_t kLanes = hn::MaxLanes(D());
  const std::int64_t height = std::ssize(rows);
  if (height < kSide || columns < kLanes) return false;
  // The last squares overlap their neighbours, so there are no scalar edges.
  for (std::int64_t top = 0; top < height; top += kSide) {
    const std::int64_t row = HWY_MIN(top, height - kSide);
    for (std::int64_t left = 0; left < columns; left += kLanes) {
      const std::int64_t column = HWY_MIN(left, columns - kLanes);
      transpose_squares(tag, source + column * kBytes, rows.data() + row,
                        tile + column * tile_pitch + row * kBytes, tile_pitch);
    }
  }
  return true;
}
#endif

template <typename T>
void transpose_rows(const std::byte* source, std::span<const std::int64_t> rows,
                    std::int64_t columns, std::byte* tile, std::int64_t tile_pitch) {
#if HWY_TARGET != HWY_SCALAR && !HWY_HAVE_SCALABLE
  const hn::CappedTag<T, 32 / sizeof(T)> two_squares;
  if (transpose_vectors(two_squares, source, rows, columns, tile, tile_pitch) ||
      transpose_vectors(hn::Full128<T>(), source, rows, columns, tile, tile_pitch)) {
    return;
  }
#endif
  const std::int64_t height = std::ssize(rows);
  for (std::int64_t row = 0; row < height; ++row) {
    const std::byte* from = source + rows[row];
    for (std::int64_t column = 0; column < columns; ++column) {
      std::memcpy(tile + column * tile_pitch + row * kSize<T>, from + column * kSize<T>, sizeof(T));
    }
  }
}

template <typename T, int Planes>
void interleave_row(const std::byte* source, std::byte* target, std::int64_t plane_stride,
                    std::int64_t count) {
  const hn::ScalableTag<T> tag;
  const std::int64_t lanes = hn::Lanes(tag);
  std::int64_t done = 0;
  for (; done + lanes <= count; done += lanes) {
    const std::byte* from = source + done * kSize<T>;
    T* to = reinterpret_cast<T*>(target + done * Planes * kSize<T>);
    const auto first = load_at(tag, from);
    const auto second = load_at(tag, from + plane_stride);
    if constexpr (Planes == 2) {
      hn::StoreInterleaved2(first, second, tag, to);
    } else if constexpr (Planes == 3) {
      hn::StoreInterleaved3(first, second, load_at(tag, from + 2 * plane_stride), tag, to);
    } else {
      hn::StoreInterleaved4(first, second, load_at(tag, from + 2 * plane_stride),
                            load_at(tag, from + 3 * plane_stride), tag, to);
    }
  }
  for (; done < count; ++done) {
    for (int plane = 0; plane < Planes; ++plane) {
      std::memcpy(target + (done * Planes + plane) * kSize<T>,
                  source + plane * plane_stride + done * kSize<T>, sizeof(T));
    }
  }
}

template <typename T, int Planes>
void deinterleave_row(const std::byte* source, std::byte* target, std::int64_t plane_stride,
                      std::int64_t count) {
  const hn::ScalableTag<T> tag;
  const std::int64_t lanes = hn::Lanes(tag);
  std::int64_t done = 0;
  for (; done + lanes <= count; done += lanes) {
    const T* from = reinterpret_cast<const T*>(source + done * Planes * kSize<T>);
    std::byte* to = target + done * kSize<T>;
    hn::Vec<decltype(tag)> first, second, third, fourth;
    if constexpr (Planes == 2) hn::LoadInterleaved2(tag, from, first, second);
    if constexpr (Planes == 3) hn::LoadInterleaved3(tag, from, first, second, third);
    if constexpr (Planes == 4) hn::LoadInterleaved4(tag, from, first, second, third, fourth);
    store_at(first, tag, to);
    store_at(second, tag, to + plane_stride);
    if constexpr (Planes > 2) store_at(third, tag, to + 2 * plane_stride);
    if constexpr (Planes > 3) store_at(fourth, tag, to + 3 * plane_stride);
  }
  for (; done < count; ++done) {
    for (int plane = 0; plane < Planes; ++plane) {
      std::memcpy(target + plane * plane_stride + done * kSize<T>,
                  source + (done * Planes + plane) * kSize<T>, sizeof(T));
    }
  }
}

void stream_whole_lines(const TileRows& tile, std::byte* target,
                        std::span<const std::int64_t> rows) {
  const hn::CappedTag<std::uint32_t, kCacheLine / 4> tag;
  const std::byte* from = tile.data;
  for (const std::int64_t row : rows) {
    std::byte* to = target + row;
    const std::int64_t end =
        HWY_MIN(tile.own_bytes + bytes_to_line(to + tile.own_bytes), tile.filled_bytes);
    const std::int64_t head = HWY_MIN(bytes_to_line(to), end);
    const std::int64_t tail = end - (end - head) % kCacheLine;
    if (head > 0 && !tile.follows_overlap) std::memcpy(to, from, head);
    for (std::int64_t at = head; at < tail; at += 4 * hn::Lanes(tag)) {
      hn::Stream(load_at(tag, from + at), tag, reinterpret_cast<std::uint32_t*>(to + at));
    }
    if (tail < end) std::memcpy(to + tail, from + tail, end - tail);
    from += tile.pitch;
  }
}

template <typename T>
constexpr MoveKernels kMoveKernels{
    reverse_row<T>,
    transpose_rows<T>,
    {interleave_row<T, 2>, interleave_row<T, 3>, interleave_row<T, 4>},
    {deinterleave_row<T, 2>, deinterleave_row<T, 3>, deinterleave_row<T, 4>}};

const MoveKernels* find_move_kernels(std::int64_t element_size) {
  if (element_size == 1) return &kMoveKernels<std::uint8_t>;
  if (element_size == 2) return &kMoveKernels<std::uint16_t>;
  if (element_size == 4) return &kMoveKernels<std::uint32_t>;
  if (element_size == 8) return &kMoveKernels<std::uint64_t>;
  return nullptr;
}

}  // namespace
}  // namespace restride::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
