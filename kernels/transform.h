#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "base/box.h"
#include "restride/dtype.h"
#include "restride/request.h"

namespace restride {

/// One loop of a kernel. Source and target strides are signed bytes; the reference stride, into the
/// dark and gain arrays, is signed elements and 0 where they broadcast.
struct Loop {
  std::int64_t extent = 1;
  std::int64_t source = 0;
  std::int64_t target = 0;
  std::int64_t reference = 0;

  bool operator==(const Loop&) const = default;
};
using Loops = InlineVector<Loop, kMaxAxes>;

/// A strided N-d copy: crop, flip, pitch and permutation are all in the strides. Offsets and
/// strides are multiples of the element size, and no two indices share a target.
struct Transform {
  DType source_type = DType::kUint16;
  std::int64_t source_offset = 0;
  std::int64_t target_offset = 0;
  std::int64_t reference_offset = 0;
  /// One target element per index. No loops means one element.
  Loops loops;
  /// The source elements that are summed into each; their target strides are 0.
  Loops bins;
};

/// The same work with unit loops dropped, target strides positive and descending, and neighbours
/// merged where all three strides allow. Bins lose their unit loops and keep their order.
Transform simplified(const Transform& transform);

/// What happens to each value, in the order of the fields. Each step rounds once in
/// `compute_type`, with no fused multiply-add.
struct Arithmetic {
  /// float32 or float64.
  DType compute_type = DType::kFloat32;
  /// `(a - dark) / gain`. Either may be empty; both hold `compute_type` in the same layout.
  std::span<const std::byte> dark;
  std::span<const std::byte> gain;
  /// `-log(maximum(a, 1e-6))`, where a NaN stays NaN.
  bool minus_log = false;
  /// Bins are summed in float64 and rounded to `compute_type`; a mean then divides in that type.
  BinMode bin_mode = BinMode::kMean;
  /// Each is first rounded to `compute_type`.
  std::optional<double> scale;
  std::optional<double> offset;
  /// To an integer: by `rounding`, saturating, NaN to 0. To a float: to nearest.
  /// 64-bit integers are only ever moved.
  DType output_type = DType::kUint16;
  Rounding rounding = Rounding::kNearest;
};

/// Whether the transform only moves elements, so that its bits must come out unchanged.
inline bool is_pure_move(const Arithmetic& arithmetic, const Transform& transform) {
  return transform.source_type == arithmetic.output_type && transform.bins.empty() &&
         arithmetic.dark.empty() && arithmetic.gain.empty() && !arithmetic.minus_log &&
         !arithmetic.scale && !arithmetic.offset;
}

}  // namespace restride
