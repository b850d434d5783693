#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "base/inline_vector.h"

namespace restride {

/// The most axes that a stack may have.
inline constexpr std::size_t kMaxRank = 12;
/// Room for a stack's axes, the absent ones that a request may name, and an item axis.
inline constexpr std::size_t kMaxAxes = kMaxRank + 5;

using Dims = InlineVector<std::int64_t, kMaxAxes>;
/// Positions among some axes.
using AxisList = InlineVector<std::size_t, kMaxAxes>;

/// 0, 1, 2 and so on.
AxisList first_axes(std::size_t count);

/// A rectangular part of an array, slowest axis first.
struct Box {
  Dims origin;
  Dims extent;

  static Box whole(const Dims& shape) { return {Dims(shape.size(), 0), shape}; }
  /// The same extent, further on by `offset`.
  Box moved(const Dims& offset) const;
  /// Its part inside an array of this shape, which may be empty.
  Box clipped(const Dims& shape) const;
};

constexpr std::int64_t ceil_div(std::int64_t value, std::int64_t divisor) {
  return value / divisor + (value % divisor > 0 ? 1 : 0);
}
constexpr std::int64_t round_up(std::int64_t value, std::int64_t multiple) {
  return ceil_div(value, multiple) * multiple;
}

/// Throws kLimitExceeded past 2^60, which leaves room to add such sizes.
std::int64_t checked_product(std::int64_t left, std::int64_t right);
std::int64_t volume(std::span<const std::int64_t> extents);

/// Row-major strides in bytes.
Dims dense_strides(const Dims& extents, std::int64_t element_size);

/// The sum of `index[axis] * strides[axis]`.
std::int64_t dot(const Dims& index, const Dims& strides);

/// Steps `index` through `extents` in row-major order. Returns false after the last.
bool advance(Dims& index, const Dims& extents);

/// The elements in each contiguous run that a box of `extent` has in a row-major array.
std::int64_t run_length(const Dims& extent, const Dims& shape);

inline bool is_contiguous(const Dims& extent, const Dims& shape) {
  return run_length(extent, shape) == volume(extent);
}

/// Calls `visit(offset in the array, offset in the box, bytes)` for each run, in ascending order.
void for_each_run(const Box& box, const Dims& shape, std::int64_t element_size,
                  const std::function<void(std::int64_t, std::int64_t, std::int64_t)>& visit);

}  // namespace restride
