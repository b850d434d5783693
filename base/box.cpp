#include "base/box.h"

#include <algorithm>

#include "base/fail.h"

namespace restride {

AxisList first_axes(std::size_t count) {
  AxisList axes;
  while (axes.size() < count) axes.push_back(axes.size());
  return axes;
}

Box Box::moved(const Dims& offset) const {
  Box box = *this;
  for (std::size_t axis = 0; axis < offset.size(); ++axis) box.origin[axis] += offset[axis];
  return box;
}

Box Box::clipped(const Dims& shape) const {
  Box box = *this;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    box.extent[axis] = std::clamp<std::int64_t>(shape[axis] - origin[axis], 0, extent[axis]);
  }
  return box;
}

std::int64_t checked_product(std::int64_t left, std::int64_t right) {
  constexpr std::int64_t kLargest = std::int64_t{1} << 60;
  std::int64_t product = 0;
  if (__builtin_mul_overflow(left, right, &product) || product > kLargest) {
    fail(ErrorCode::kLimitExceeded, "a size of {} x {} is past the limit of 2^60", left, right);
  }
  return product;
}

std::int64_t volume(std::span<const std::int64_t> extents) {
  std::int64_t product = 1;
  for (const std::int64_t extent : extents) product = checked_product(product, extent);
  return product;
}

Dims dense_strides(const Dims& extents, std::int64_t element_size) {
  Dims strides(extents.size(), 0);
  std::int64_t stride = element_size;
  for (std::size_t axis = extents.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride = checked_product(stride, extents[axis]);
  }
  return strides;
}

std::int64_t dot(const Dims& index, const Dims& strides) {
  std::int64_t sum = 0;
  for (std::size_t axis = 0; axis < index.size(); ++axis) sum += index[axis] * strides[axis];
  return sum;
}

bool advance(Dims& index, const Dims& extents) {
  for (std::size_t axis = index.size(); axis-- > 0;) {
    if (++index[axis] < extents[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

std::int64_t run_length(const Dims& extent, const Dims& shape) {
  std::int64_t length = 1;
  for (std::size_t axis = extent.size(); axis-- > 0;) {
    length *= extent[axis];
    if (extent[axis] != shape[axis]) break;
  }
  return length;
}

void for_each_run(const Box& box, const Dims& shape, std::int64_t element_size,
                  const std::function<void(std::int64_t, std::int64_t, std::int64_t)>& visit) {
  if (volume(box.extent) == 0) return;
  const Dims strides = dense_strides(shape, element_size);
  const std::int64_t run_bytes = run_length(box.extent, shape) * element_size;
  Dims outer = box.extent;
  while (!outer.empty()) {
    const bool partial = outer.back() != shape[outer.size() - 1];
    outer.pop_back();
    if (partial) break;
  }
  const std::int64_t start = dot(box.origin, strides);
  Dims index(outer.size(), 0);
  std::int64_t in_box = 0;
  do {
    visit(start + dot(index, strides), in_box, run_bytes);
    in_box += run_bytes;
  } while (advance(index, outer));
}

}  // namespace restride
