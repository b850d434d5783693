#pragma once

#include <cstddef>
#include <span>

#include "base/box.h"
#include "kernels/backend.h"

namespace restride {

/// One transform from one host array to another. It refers to the transform.
inline BlockTask host_task(std::span<const std::byte> input, const Transform& transform,
                           std::byte* output, std::int64_t output_bytes) {
  return {.input = input,
          .rows = 1,
          .row_bytes = std::ssize(input),
          .pitch = std::ssize(input),
          .transforms = {&transform, 1},
          .output = output,
          .output_bytes = output_bytes};
}

/// Strided copies of one element type between host arrays.
class HostCopy {
 public:
  HostCopy(Backend& cpu, DType type) : type_(type), program_(cpu.prepare({.output_type = type})) {}

  /// Strides are in bytes and not negative.
  void operator()(const Dims& extent, const std::byte* from, const Dims& from_strides,
                  std::byte* to, const Dims& to_strides) const {
    Transform transform{.source_type = type_};
    std::int64_t from_bytes = size_of(type_);
    std::int64_t to_bytes = from_bytes;
    for (std::size_t axis = 0; axis < extent.size(); ++axis) {
      transform.loops.push_back({extent[axis], from_strides[axis], to_strides[axis]});
      from_bytes += (extent[axis] - 1) * from_strides[axis];
      to_bytes += (extent[axis] - 1) * to_strides[axis];
    }
    transform = simplified(transform);
    program_->run(host_task(std::span(from, from_bytes), transform, to, to_bytes));
  }

 private:
  DType type_;
  std::unique_ptr<Program> program_;
};

}  // namespace restride
