#include "formats/tiling.h"

#include <algorithm>
#include <cstring>

namespace restride {

Grid tiling(const Dims& shape, const Dims& extent) {
  Grid grid{shape, extent, Dims(shape.size(), 0)};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) grid.walk.push_back(axis);
  return grid;
}

Dims units_per_box(const Dims& shape, const Dims& unit, std::int64_t most_units) {
  Dims counts(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 0 && most_units > 1;) {
    const std::int64_t along = ceil_div(shape[axis], unit[axis]);
    counts[axis] = ceil_div(along, ceil_div(along, most_units));
    most_units /= along;
  }
  return counts;
}

void copy_box(const Box& box, std::int64_t element_size, const std::byte* from,
              const Dims& from_shape, std::byte* to, const Dims& to_shape) {
  const Dims from_strides = dense_strides(from_shape, element_size);
  const Dims to_strides = dense_strides(to_shape, element_size);
  const std::int64_t run =
      std::min(run_length(box.extent, from_shape), run_length(box.extent, to_shape));
  Dims outer = box.extent;
  for (std::int64_t inner = 1; inner < run; outer.pop_back()) inner *= outer.back();
  from += dot(box.origin, from_strides);
  Dims index(outer.size(), 0);
  do {
    std::memcpy(to + dot(index, to_strides), from + dot(index, from_strides), run * element_size);
  } while (advance(index, outer));
}

}  // namespace restride
