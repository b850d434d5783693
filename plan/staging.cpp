#include "plan/staging.h"

#include <algorithm>
#include <cstdlib>

namespace restride {
namespace {

/// Kernels skip a gap of up to this size more quickly than the host can close it.
constexpr std::int64_t kMostStagedGap = 256;

/// Adds the entry of the axis's first index to `offset`, and returns the stride to the next.
std::int64_t follow(const ViewAxis& axis, char name, const ReferenceLayout& layout,
                    std::int64_t& offset) {
  const auto* held = std::ranges::find(layout, name, &ReferenceAxis::name);
  if (held == layout.end()) return 0;
  offset += (axis.start - held->start) / held->step * held->stride;
  return axis.step / held->step * held->stride;
}

}  // namespace

ViewAxis Staging::staged_axis(std::size_t at) const {
  ViewAxis axis = view_.axes[at];
  if (!view_.outliers || !axis.is_in_frame()) return axis;
  // At an edge the halo moves inwards, so that blocks of one extent take the same memory anywhere.
  const int size = view_.outliers->size;
  const std::int64_t count = std::min((axis.count - 1) * std::abs(axis.step) + size, axis.size);
  axis.start = std::clamp<std::int64_t>(axis.lowest() - size / 2, 0, axis.size - count);
  axis.step = 1;
  axis.count = count;
  return axis;
}

std::int64_t Staging::staged_stride(std::size_t at, std::int64_t pitch) const {
  return strides_[at] * (view_.axes[at].place.dimension + 1 == region.rank() ? 1 : pitch);
}

Staging::Staging(const View& view) : view_(view), strides_(view.axes.size(), 0) {
  const ArraySpec& spec = *view.spec;
  const std::int64_t element_size = spec.element_size();
  const std::size_t last = spec.stored_shape.size() - 1;
  const AxisList stored = view.stored_axes();

  // The fastest axes are staged as one range with its gaps, and those before `picked` one by one.
  std::size_t picked = stored.size();
  std::int64_t range = 1;
  for (; picked > 0 && view.axes[stored[picked - 1]].place.dimension == last; --picked) {
    const ViewAxis axis = staged_axis(stored[picked - 1]);
    const std::int64_t step = std::abs(axis.stored_step());
    if (axis.count > 1 && step >= spec.chunk[last] &&
        (step - range) * element_size > kMostStagedGap) {
      break;
    }
    strides_[stored[picked - 1]] = step * element_size;
    range += (axis.count - 1) * step;
  }
  row_bytes = range * element_size;
  for (std::size_t at = picked; at-- > 0;) {
    const ViewAxis axis = staged_axis(stored[at]);
    std::int64_t& staged = axis.place.dimension == last ? row_bytes : rows;
    strides_[stored[at]] = staged;
    staged *= axis.count;
  }

  Dims firsts(last + 1, 0);
  for (std::size_t at = 0; at < view.axes.size(); ++at) {
    const ViewAxis axis = staged_axis(at);
    firsts[axis.place.dimension] +=
        axis.stored_start() + std::min<std::int64_t>((axis.count - 1) * axis.stored_step(), 0);
  }
  for (std::size_t dimension = 0, at = 0; dimension <= last; ++dimension) {
    region.add_dimension(firsts[dimension]);
    for (; at < picked && view.axes[stored[at]].place.dimension == dimension; ++at) {
      const ViewAxis axis = staged_axis(stored[at]);
      region.add_level({axis.count, std::abs(axis.stored_step())});
    }
  }
  region.add_level({range, 1});
}

std::int64_t Staging::decoded_bytes() const {
  const ArraySpec& spec = *view_.spec;
  std::int64_t bytes = spec.element_size();
  for (std::size_t dimension = 0; dimension < region.rank(); ++dimension) {
    const Lattice wanted = region.along(dimension);
    const std::int64_t chunk = spec.chunk[dimension];
    const std::int64_t spanned = (wanted.back() / chunk - wanted.front() / chunk + 1) * chunk;
    // Along a row, a pixel that is read alone costs as much as a gap.
    const std::int64_t each = dimension + 1 == region.rank()
                                  ? std::max(chunk, spec.cost.gap_bytes / spec.element_size())
                                  : chunk;
    bytes = checked_product(bytes, wanted.size() > spanned / each ? spanned : wanted.size() * each);
  }
  return bytes;
}

SourceLayout Staging::layout(std::int64_t pitch) const {
  SourceLayout result{0, strides_};
  for (std::size_t at = 0; at < strides_.size(); ++at) {
    const ViewAxis& axis = view_.axes[at];
    std::int64_t& stride = result.strides[at];
    stride = staged_stride(at, pitch);
    if (view_.outliers && axis.is_in_frame()) {
      result.offset += (axis.start - staged_axis(at).start) * stride;
      stride *= axis.step;
    } else if (axis.stored_step() < 0) {
      result.offset += (axis.count - 1) * stride;
      stride = -stride;
    }
  }
  return result;
}

Stencil Staging::stencil(std::int64_t pitch) const {
  const std::int64_t element_size = view_.spec->element_size();
  Stencil result{.outliers = view_.outliers.value(),
                 .type = view_.dtype(),
                 .columns = {.stride = element_size}};
  const AxisList stored = view_.stored_axes();
  // Along an axis of one pixel, all neighbours are that pixel, as in the defaults.
  for (const std::size_t at : stored) {
    const ViewAxis& axis = view_.axes[at];
    if (!axis.is_in_frame() || axis.size == 1) continue;
    const ViewAxis staged = staged_axis(at);
    if (result.columns.extent > 1) result.rows = result.columns;
    result.columns = {staged.count, staged_stride(at, pitch), axis.lowest() - staged.start,
                      axis.count, std::abs(axis.step)};
  }
  for (const std::size_t at : stored) {
    const ViewAxis& axis = view_.axes[at];
    if (axis.is_in_frame() || axis.count == 1) continue;
    const std::int64_t stride = staged_stride(at, pitch);
    if (stride < result.columns.stride) {
      result.depth += (axis.count - 1) * stride / element_size;
    } else {
      result.frames.push_back({axis.count, stride});
    }
  }
  return result;
}

Transform lower(const View& view, const SourceLayout& source, const Dims& target_strides,
                const ArrayLayouts& arrays) {
  Transform transform{.source_type = view.dtype(), .source_offset = source.offset};
  for (std::size_t at = 0; at < view.axes.size(); ++at) {
    const ViewAxis& axis = view.axes[at];
    transform.bins.push_back(
        {axis.bin, source.strides[at], 0,
         follow(axis, axis.reference_name(), arrays.references, transform.reference_offset),
         follow(axis, axis.name, arrays.frames, transform.frame_offset)});
    if (axis.name != arrays.ranges.name) continue;
    transform.range_offset = (axis.start - arrays.ranges.start) / arrays.ranges.step;
  }
  for (std::size_t at = 0; at < view.order.size(); ++at) {
    const ViewAxis& axis = view.axes[view.order[at]];
    Loop loop = transform.bins[view.order[at]].scaled(axis.extent(), axis.bin);
    loop.target = target_strides[at];
    if (axis.name == arrays.ranges.name) loop.range = axis.bin * axis.step / arrays.ranges.step;
    transform.loops.push_back(loop);
  }
  return simplified(transform);
}

bool stages_in_result_order(const View& view) {
  if (view.outliers) return false;
  const ViewAxis* previous = nullptr;
  for (const std::size_t at : view.order) {
    const ViewAxis& axis = view.axes[at];
    if (axis.count == 1) continue;
    if (axis.stored_step() < 0 || (previous != nullptr && !stored_before(*previous, axis))) {
      return false;
    }
    previous = &axis;
  }
  // Neither bins nor gaps.
  return Staging(view).bytes() == volume(view.extents()) * view.spec->element_size();
}

}  // namespace restride
