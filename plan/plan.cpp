#include "plan/plan.h"

#include <algorithm>
#include <cstdlib>

#include "base/fail.h"
#include "base/text.h"

namespace restride {
namespace {

/// The axes that a request may name although the stack lacks them, in the order they are added.
constexpr std::string_view kOptionalAxes = "ITZC";

bool is_optional(char name) { return kOptionalAxes.find(name) != std::string_view::npos; }

std::int64_t clamp_bound(std::int64_t bound, std::int64_t count, std::int64_t lowest) {
  return std::clamp(bound < 0 ? bound + count : bound, lowest, count + lowest);
}

std::string default_names(std::string names, DefaultOrder fallback) {
  std::string_view first;
  if (fallback == DefaultOrder::kMatlab) {
    std::reverse(names.begin(), names.end());
    first = "YX";
  } else if (fallback == DefaultOrder::kOme) {
    first = "TCS";
    std::stable_partition(names.begin(), names.end(),
                          [](char name) { return name != 'Z' && name != 'Y' && name != 'X'; });
  }
  std::string result;
  for (const char name : first) {
    if (std::erase(names, name) > 0) result += name;
  }
  return result + names;
}

}  // namespace

bool apply_selection(const AxisSelection& selection, PlanAxis& axis) {
  // A ragged item may be stored empty, and then stays so.
  if (axis.count == 0) return !selection.index;
  std::int64_t first = 0;
  std::int64_t count = 1;
  if (selection.index) {
    first = *selection.index < 0 ? *selection.index + axis.count : *selection.index;
    if (first < 0 || first >= axis.count) return false;
    axis.dropped = true;
  } else {
    // A step past the axis's length acts like that length, and cannot overflow.
    const std::int64_t step = std::clamp(selection.step, -axis.count, axis.count);
    const std::int64_t lowest = step < 0 ? -1 : 0;
    const std::int64_t highest = axis.count + lowest;
    first = step < 0 ? highest : lowest;
    std::int64_t stop = step < 0 ? lowest : highest;
    if (selection.start) first = clamp_bound(*selection.start, axis.count, lowest);
    if (selection.stop) stop = clamp_bound(*selection.stop, axis.count, lowest);
    count = ceil_div(step < 0 ? first - stop : stop - first, std::abs(step));
    if (count <= 0) return false;
  }
  axis.start += first * axis.step;
  axis.step = count == 1 ? 1 : axis.step * selection.step;
  axis.count = count;
  return true;
}

Plan::Plan(const Source& from) : Plan(from.info(), from.storage()) { source = &from; }

Plan::Plan(const SeriesInfo& info, const Storage& stored) : series(&info), storage(stored) {
  const std::size_t rank = info.shape.size();
  for (std::size_t axis = 0; axis < rank; ++axis) {
    axes.push_back({.name = info.axes[axis], .size = info.shape[axis], .count = info.shape[axis]});
  }
  const auto outer_axes = static_cast<std::size_t>(storage.outer_axes);
  const auto column_axes = static_cast<std::size_t>(storage.column_axes);
  std::int64_t stride = 1;
  for (std::size_t from_fastest = 0; from_fastest < rank; ++from_fastest) {
    const bool reversed = storage.column_major && from_fastest + outer_axes < rank;
    PlanAxis& axis = axes[reversed ? from_fastest + outer_axes : rank - 1 - from_fastest];
    if (from_fastest == column_axes || from_fastest == column_axes + 1) stride = 1;
    if (from_fastest < column_axes) axis.role = PlanAxis::Role::kColumn;
    if (from_fastest == column_axes) axis.role = PlanAxis::Role::kRow;
    axis.stride = stride;
    stride *= axis.size;
  }
}

std::size_t Plan::leading_axes() const {
  std::size_t count = axes.size();
  while (count > 0 && std::string_view("YXS").find(axes[count - 1].name) != std::string::npos) {
    --count;
  }
  return count;
}

void Plan::regroup(const std::vector<AxisSize>& sizes) {
  if (sizes.empty()) return;
  const std::size_t leading = leading_axes();
  if (sizes.size() + axes.size() - leading > kMaxRank) {
    fail(ErrorCode::kInvalidRequest, "--axes gives more than {} axes", kMaxRank);
  }
  std::int64_t frames = 1;
  for (std::size_t axis = 0; axis < leading; ++axis) {
    if (axes[axis].role != PlanAxis::Role::kPlane || axes[axis].name == 'Y' ||
        axes[axis].name == 'X') {
      fail(ErrorCode::kInvalidRequest, "--axes regroups frames, which need Y and X last: {}",
           describe_stack());
    }
    frames *= axes[axis].size;
  }
  std::int64_t given = 1;
  bool inferred = false;
  for (const AxisSize& size : sizes) {
    const PlanAxis* existing = find(size.axis);
    if (existing != nullptr && existing >= axes.begin() + leading) {
      fail(ErrorCode::kInvalidRequest, "--axes cannot name {}, an axis of each frame: {}",
           size.axis, describe_stack());
    }
    inferred |= size.size == 0;
    given = checked_product(given, std::max<std::int64_t>(size.size, 1));
  }
  if (inferred ? frames % given != 0 : frames != given) {
    fail(ErrorCode::kInvalidRequest,
         "--axes sizes multiply to {}, which does not {} the {} frames: {}", given,
         inferred ? "divide" : "equal", frames, describe_stack());
  }

  InlineVector<PlanAxis, kMaxAxes> regrouped;
  std::int64_t stride = leading == 0 ? 1 : frames * axes[leading - 1].stride;
  for (const AxisSize& size : sizes) {
    const std::int64_t count = size.size == 0 ? frames / given : size.size;
    stride /= count;
    regrouped.push_back({.name = size.axis, .stride = stride, .size = count, .count = count});
  }
  for (std::size_t axis = leading; axis < axes.size(); ++axis) regrouped.push_back(axes[axis]);
  axes = regrouped;
}

const PlanAxis* Plan::find(char name) const {
  const auto* found = std::find_if(axes.begin(), axes.end(),
                                   [&](const PlanAxis& axis) { return axis.name == name; });
  return found == axes.end() ? nullptr : found;
}

std::size_t Plan::named(char name, std::string_view flag) {
  if (const PlanAxis* found = find(name)) return static_cast<std::size_t>(found - axes.begin());
  if (!is_optional(name)) {
    fail(ErrorCode::kInvalidRequest, "{} names the unknown axis {}: {}", flag, name,
         describe_stack());
  }
  // It goes before the frame's axes and the optional ones that usually follow it.
  std::size_t at = name == 'I' ? 0 : leading_axes();
  while (at > 0 && is_optional(axes[at - 1].name) &&
         kOptionalAxes.find(axes[at - 1].name) > kOptionalAxes.find(name)) {
    --at;
  }
  axes.push_back({.name = name, .added = true});
  std::rotate(axes.begin() + at, axes.end() - 1, axes.end());
  return at;
}

void Plan::select(const Selection& selection) {
  for (const AxisSelection& wanted : selection) {
    PlanAxis& axis = axes[named(wanted.axis, "the selection")];
    if (apply_selection(wanted, axis)) continue;
    if (wanted.index) {
      fail(ErrorCode::kInvalidRequest, "index {} is out of range for axis {} of size {}: {}",
           *wanted.index, axis.name, axis.count, describe_stack());
    }
    fail(ErrorCode::kInvalidRequest, "the selection along {} is empty: {}", axis.name,
         describe_stack());
  }
}

void Plan::bin(const std::vector<AxisSize>& sizes, std::vector<std::string>* warnings) {
  for (const AxisSize& size : sizes) {
    PlanAxis& axis = axes[named(size.axis, "--bin")];
    if (size.size > axis.count && axis.count > 0) {
      fail(ErrorCode::kInvalidRequest, "--bin {}={} leaves an empty result, since {} has {}: {}",
           axis.name, size.size, axis.name, axis.count, describe_stack());
    }
    const std::int64_t remainder = axis.count % size.size;
    if (remainder != 0 && warnings != nullptr) {
      const std::string warning = fmt::format("--bin {}={} drops a remainder of {} along {}",
                                              axis.name, size.size, remainder, axis.name);
      if (std::find(warnings->begin(), warnings->end(), warning) == warnings->end()) {
        warnings->push_back(warning);
      }
    }
    axis.count -= remainder;
    axis.bin = size.size;
  }
}

void Plan::arrange(std::string_view names, DefaultOrder fallback, Layout layout) {
  std::string wanted(names);
  if (wanted.empty()) {
    for (const PlanAxis& axis : axes) {
      if (!axis.dropped) wanted += axis.name;
    }
    wanted = default_names(wanted, fallback);
  }
  for (const char name : wanted) {
    PlanAxis& axis = axes[named(name, "--order")];
    if (axis.dropped && !is_optional(name)) {
      fail(ErrorCode::kInvalidRequest, "--order names axis {}, which a single index drops: {}",
           name, describe_stack());
    }
    axis.dropped = false;
  }
  for (PlanAxis& axis : axes) {
    if (axis.dropped || wanted.find(axis.name) != std::string::npos) continue;
    if (!axis.added) {
      fail(ErrorCode::kInvalidRequest, "--order {} leaves out axis {}: {}", wanted, axis.name,
           describe_stack());
    }
    axis.dropped = true;
  }
  order = {};
  for (const char name : wanted) order.push_back(named(name, "--order"));
  if (layout == Layout::kColumnMajor) std::reverse(order.begin(), order.end());
}

void Plan::fix(std::size_t axis, std::int64_t index) {
  PlanAxis& fixed = axes[axis];
  fixed.start += index * fixed.bin * fixed.step;
  fixed.count = fixed.bin;
  fixed.dropped = true;
}

Dims Plan::extents() const {
  Dims result;
  for (const std::size_t axis : order) result.push_back(axes[axis].extent());
  return result;
}

std::string Plan::names() const {
  std::string result;
  for (const std::size_t axis : order) result += axes[axis].name;
  return result;
}

AxisList Plan::stored_order() const {
  AxisList positions;
  for (std::size_t at = 0; at < order.size(); ++at) positions.push_back(at);
  std::stable_sort(positions.begin(), positions.end(), [&](std::size_t left, std::size_t right) {
    return stored_before(axes[order[left]], axes[order[right]]);
  });
  return positions;
}

std::string Plan::describe_stack() const {
  std::string letters;
  Dims shape;
  for (const PlanAxis& axis : axes) {
    if (axis.added) continue;
    letters += axis.name;
    shape.push_back(axis.size);
  }
  std::string text = "the stack is " + format_axes(series->axes, series->shape);
  if (letters != series->axes || shape != Dims::of(series->shape)) {
    text += ", regrouped as " + format_axes(letters, shape);
  }
  return text;
}

ArrayInfo Plan::array(DType dtype, Layout layout, std::int64_t row_align) const {
  const std::int64_t element_size = size_of(dtype);
  const Dims shape = extents();
  Dims padded = shape;
  if (row_align > 0 && !padded.empty()) {
    const std::int64_t pitch = round_up(checked_product(shape.back(), element_size), row_align);
    if (pitch % element_size != 0) {
      fail(ErrorCode::kInvalidRequest, "--row-align {} would split a {} element", row_align,
           name_of(dtype));
    }
    padded.back() = pitch / element_size;
  }
  const Dims strides = dense_strides(padded, element_size);

  ArrayInfo result{.name = "data",
                   .dtype = dtype,
                   .shape = {shape.begin(), shape.end()},
                   .axes = names(),
                   .strides = {strides.begin(), strides.end()},
                   .layout = layout,
                   .byte_count = checked_product(volume(padded), element_size)};
  if (layout == Layout::kColumnMajor) {
    std::reverse(result.shape.begin(), result.shape.end());
    std::reverse(result.axes.begin(), result.axes.end());
    std::reverse(result.strides.begin(), result.strides.end());
  }
  for (PixelSize pixel : series->pixel_sizes) {
    const PlanAxis* axis = find(pixel.axis);
    const std::size_t stored = series->axes.find(pixel.axis);
    // An axis that was regrouped to another size only shares its name with the stored one.
    if (axis == nullptr || axis->dropped ||
        (stored != std::string::npos && series->shape[stored] != axis->size)) {
      continue;
    }
    pixel.size *= static_cast<double>(std::abs(axis->step) * axis->bin);
    result.pixel_sizes.push_back(pixel);
  }
  return result;
}

}  // namespace restride
