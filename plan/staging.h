#pragma once

#include <cstdint>

#include "array/source.h"
#include "base/box.h"
#include "kernels/transform.h"
#include "plan/plan.h"
#include "plan/reference.h"

namespace restride {

/// The stored pixels behind one box of a result: the same window of each of some planes. Staged,
/// they are `rows()` rows of `row_bytes`, in stored order.
struct Staging {
  Staging(const Plan& plan, const Box& box);

  /// The planes `first_plane + dot(index, plane_steps)`, for each index within `plane_counts`.
  std::int64_t first_plane = 0;
  Dims plane_counts;
  Dims plane_steps;
  Window window;
  std::int64_t row_bytes = 0;

  std::int64_t rows() const { return volume(plane_counts) * window.rows; }
  std::int64_t bytes() const { return checked_product(rows(), row_bytes); }
  /// About what is decoded to stage them: every strip or tile that they touch.
  std::int64_t decoded_bytes(const Storage& storage) const;
};

/// Where a box's selected pixels lie in memory: a byte stride for each of the plan's axes, in the
/// direction of selection, and the offset of the first.
struct SourceLayout {
  std::int64_t offset = 0;
  Dims strides;
};

/// For staged rows that are `pitch` bytes apart.
SourceLayout staged_layout(const Plan& plan, const Box& box, std::int64_t pitch);

/// The kernel work for a box. `target_strides` are in bytes and follow the box's axes.
Transform lower(const Plan& plan, const Box& box, const SourceLayout& source,
                const Dims& target_strides, const ReferenceLayout& references);

/// Whether every box's staged rows are already its dense result, apart from arithmetic.
bool stages_in_result_order(const Plan& plan);

}  // namespace restride
