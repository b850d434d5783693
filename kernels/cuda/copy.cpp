#include "restride/copy.h"

#include <algorithm>

#include "base/dtype.h"
#include "base/fail.h"
#include "base/text.h"
#include "kernels/cuda/move_plans.h"
#include "kernels/cuda/status.h"

namespace restride {
namespace {

Transform transform_between(const Strided<const void>& source, const Strided<void>& target,
                            std::int64_t element_size) {
  const std::optional<DType> type = find_dtype('u', element_size);
  if (!type) {
    fail(ErrorCode::kInvalidRequest,
         "cannot copy elements of {} bytes: they must have 1, 2, 4 or 8", element_size);
  }
  if (!std::ranges::equal(source.extents, target.extents)) {
    fail(ErrorCode::kInvalidRequest, "cannot copy a view of {} to one of {}",
         format_shape(source.extents), format_shape(target.extents));
  }
  const std::size_t rank = source.extents.size();
  if (source.strides.size() != rank || target.strides.size() != rank) {
    fail(ErrorCode::kInvalidRequest, "a view needs one stride for each of its {} axes", rank);
  }
  Transform transform{.source_type = *type};
  auto address_bits =
      reinterpret_cast<std::intptr_t>(source.data) | reinterpret_cast<std::intptr_t>(target.data);
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const Loop loop{source.extents[axis], source.strides[axis], target.strides[axis]};
    if (loop.extent < 0) {
      fail(ErrorCode::kInvalidRequest, "cannot copy a view of {}", format_shape(source.extents));
    }
    if (loop.extent > 1) address_bits |= loop.source | loop.target;
    transform.loops.push_back(loop);
  }
  if (address_bits % element_size != 0) {
    fail(ErrorCode::kInvalidRequest,
         "a view's pointer and strides must be multiples of its element size, {} bytes",
         element_size);
  }
  return simplified(transform);
}

/// Catches the usual slip, a pitch or strides given in elements.
void check_target_is_disjoint(const Transform& transform) {
  std::int64_t reach = size_of(transform.source_type);
  for (std::size_t at = transform.loops.size(); at-- > 0;) {
    const Loop& loop = transform.loops[at];
    if (loop.target < reach) {
      fail(ErrorCode::kInvalidRequest,
           "the target overlaps itself: a stride of {} bytes steps over {} bytes", loop.target,
           reach);
    }
    reach += checked_product(loop.extent - 1, loop.target);
  }
}

}  // namespace

void copy(const Strided<const void>& source, const Strided<void>& target, std::int64_t element_size,
          CUstream_st* stream) {
  const Transform transform = transform_between(source, target, element_size);
  if (volume(source.extents) == 0) return;
  check_target_is_disjoint(transform);
  if (source.data == nullptr || target.data == nullptr) {
    fail(ErrorCode::kInvalidRequest, "cannot copy to or from a null pointer");
  }
  gpu::count_devices();
  gpu::launch_move(transform, static_cast<const std::byte*>(source.data),
                   static_cast<std::byte*>(target.data), stream);
}

}  // namespace restride
