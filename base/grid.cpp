#include "base/grid.h"

#include <algorithm>
#include <cstring>

namespace restride {

std::int64_t Grid::size() const {
  std::int64_t count = 1;
  for (std::size_t at = 0; at < shape.size(); ++at) {
    count *= ceil_div(shape[at] + shift[at], extent[at]);
  }
  return count;
}

Box Grid::box(std::int64_t index) const {
  Box result = Box::whole(shape);
  for (std::size_t step = walk.size(); step-- > 0;) {
    const std::size_t at = walk[step];
    const std::int64_t count = ceil_div(shape[at] + shift[at], extent[at]);
    const std::int64_t start = index % count * extent[at] - shift[at];
    index /= count;
    result.origin[at] = std::max<std::int64_t>(start, 0);
    result.extent[at] = std::min(start + extent[at], shape[at]) - result.origin[at];
  }
  return result;
}

Grid tiling(const Dims& shape, const Dims& extent) {
  return {shape, extent, Dims(shape.size(), 0), first_axes(shape.size())};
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
