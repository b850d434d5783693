#pragma once

#include <cstddef>
#include <cstdint>

#include "base/box.h"

namespace restride {

/// An array cut into boxes.
struct Grid {
  Dims shape;
  Dims extent;
  /// The first box along each axis is shorter by this, so that the others start on a chunk.
  Dims shift;
  /// The order in which boxes are numbered, slowest axis first.
  AxisList walk;

  std::int64_t size() const;
  Box box(std::int64_t index) const;
};

/// An array of `shape` cut into boxes of `extent`, numbered in row-major order.
Grid tiling(const Dims& shape, const Dims& extent);

/// Lengthens `unit` by whole units, fastest axis first, until it covers `shape` or would pass
/// `most_units`. The boxes along an axis come out about equal. Returns the units along each axis.
Dims units_per_box(const Dims& shape, const Dims& unit, std::int64_t most_units);

/// Copies a box of a row-major array of `from_shape` to the start of one of `to_shape`.
void copy_box(const Box& box, std::int64_t element_size, const std::byte* from,
              const Dims& from_shape, std::byte* to, const Dims& to_shape);

}  // namespace restride
