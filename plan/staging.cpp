#include "plan/staging.h"

#include <algorithm>
#include <cstdlib>

namespace restride {
namespace {

using Role = PlanAxis::Role;

/// The plan's axes, narrowed to the box.
InlineVector<PlanAxis, kMaxAxes> narrowed(const Plan& plan, const Box& box) {
  auto axes = plan.axes;
  for (std::size_t at = 0; at < plan.order.size(); ++at) {
    PlanAxis& axis = axes[plan.order[at]];
    axis.start += box.origin[at] * axis.bin * axis.step;
    axis.count = box.extent[at] * axis.bin;
  }
  return axes;
}

std::int64_t lowest(const PlanAxis& axis) {
  return axis.step > 0 ? axis.start : axis.start + (axis.count - 1) * axis.step;
}

/// The plan's axes as the source stores them, slowest first.
AxisList stored_axes(const Plan& plan) {
  AxisList axes;
  for (std::size_t at = 0; at < plan.axes.size(); ++at) axes.push_back(at);
  std::sort(axes.begin(), axes.end(), [&](std::size_t left, std::size_t right) {
    return stored_before(plan.axes[left], plan.axes[right]);
  });
  return axes;
}

}  // namespace

Staging::Staging(const Plan& plan, const Box& box) : window{.rows = 1, .columns = 1} {
  const auto axes = narrowed(plan, box);
  for (const std::size_t at : stored_axes(plan)) {
    const PlanAxis& axis = axes[at];
    const std::int64_t first = lowest(axis) * axis.stride;
    const std::int64_t step = std::abs(axis.step) * axis.stride;
    if (axis.role == Role::kPlane) {
      first_plane += first;
      plane_counts.push_back(axis.count);
      plane_steps.push_back(step);
    } else if (axis.role == Role::kRow) {
      window.first_row = first;
      window.rows = axis.count;
      window.row_step = step;
    } else {
      window.first_column += first;
      window.columns += (axis.count - 1) * step;
    }
  }
  row_bytes = window.columns * size_of(plan.series->dtype);
}

std::int64_t Staging::decoded_bytes(const Storage& storage) const {
  const auto widened = [](std::int64_t first, std::int64_t count, std::int64_t unit) {
    return round_up(first % unit + count, unit);
  };
  const std::int64_t spanned = window.last_row() + 1 - window.first_row;
  const std::int64_t touched = window.row_step < storage.unit_rows
                                   ? widened(window.first_row, spanned, storage.unit_rows)
                                   : window.rows * storage.unit_rows;
  const std::int64_t columns = widened(window.first_column, window.columns, storage.unit_columns);
  return volume(Dims{volume(plane_counts), touched, columns, row_bytes / window.columns});
}

SourceLayout staged_layout(const Plan& plan, const Box& box, std::int64_t pitch) {
  const auto axes = narrowed(plan, box);
  const AxisList stored = stored_axes(plan);
  SourceLayout layout{0, Dims(axes.size(), 0)};
  std::int64_t rows_stride = pitch;
  for (std::size_t at = stored.size(); at-- > 0;) {
    const PlanAxis& axis = axes[stored[at]];
    // Only selected rows and planes are staged, but columns are staged as a range.
    std::int64_t stride = rows_stride;
    if (axis.role == Role::kColumn) {
      stride = std::abs(axis.step) * axis.stride * size_of(plan.series->dtype);
    } else {
      rows_stride *= axis.count;
    }
    if (axis.step < 0) layout.offset += (axis.count - 1) * stride;
    layout.strides[stored[at]] = axis.step < 0 ? -stride : stride;
  }
  return layout;
}

Transform lower(const Plan& plan, const Box& box, const SourceLayout& source,
                const Dims& target_strides, const ReferenceLayout& references) {
  const auto axes = narrowed(plan, box);
  Transform transform{.source_type = plan.series->dtype, .source_offset = source.offset};
  Dims reference_strides(axes.size(), 0);
  for (std::size_t at = 0; at < axes.size(); ++at) {
    const PlanAxis& axis = axes[at];
    for (const ReferenceAxis& reference : references) {
      if (reference.name != axis.name) continue;
      transform.reference_offset +=
          (axis.start - reference.start) / reference.step * reference.stride;
      reference_strides[at] = axis.step / reference.step * reference.stride;
    }
    transform.bins.push_back({axis.bin, source.strides[at], 0, reference_strides[at]});
  }
  for (std::size_t at = 0; at < plan.order.size(); ++at) {
    const std::size_t axis = plan.order[at];
    const std::int64_t bin = axes[axis].bin;
    transform.loops.push_back({box.extent[at], bin * source.strides[axis], target_strides[at],
                               bin * reference_strides[axis]});
  }
  return simplified(transform);
}

bool stages_in_result_order(const Plan& plan) {
  const PlanAxis* previous = nullptr;
  for (const std::size_t at : plan.order) {
    const PlanAxis& axis = plan.axes[at];
    if (axis.count == 1) continue;
    if (axis.step < 0 || (previous != nullptr && !stored_before(*previous, axis))) return false;
    previous = &axis;
  }
  // Staged columns are a range, which must hold nothing else.
  return std::none_of(plan.axes.begin(), plan.axes.end(), [&](const PlanAxis& axis) {
    const bool samples = plan.storage.column_axes > 1 && axis.name == 'S';
    return axis.bin != 1 ||
           (axis.role == Role::kColumn && (axis.step != 1 || (samples && axis.count != axis.size)));
  });
}

}  // namespace restride
