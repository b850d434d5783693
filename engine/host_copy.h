#pragma once

#include <cstddef>
#include <span>

#include "base/box.h"
#include "kernels/backend.h"

namespace restride {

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
    program_->run({.input = {from, static_cast<std::size_t>(from_bytes)},
                   .rows = 1,
                   .row_bytes = from_bytes,
                   .pitch = from_bytes,
                   .transforms = {&transform, 1},
                   .output = to,
                   .output_bytes = to_bytes});
  }

 private:
  DType type_;
  std::unique_ptr<Program> program_;
};

}  // namespace restride
