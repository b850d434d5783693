#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "plan/items.h"
#include "plan/ops/operations.h"

namespace restride {
namespace {

void check_regrouping(const Request& request) {
  check_letters(request.axes, "--axes");
  int inferred = 0;
  for (const AxisSize& axis : request.axes) {
    refuse_if(axis.size < 0, "--axes sizes must be positive");
    refuse_if(axis.axis == 'Y' || axis.axis == 'X', "--axes regroups frames, so not Y or X");
    inferred += axis.size == 0 ? 1 : 0;
  }
  refuse_if(inferred > 1, "--axes may leave out only one size");
}

/// Where the frames are, if they lie along one dimension in row-major order.
std::optional<AxisPlace> place_of_frames(const View& view) {
  std::optional<AxisPlace> fastest;
  std::int64_t frames = 1;
  for (std::size_t at = view.leading_axes(); at-- > 0;) {
    const ViewAxis& axis = view.axes[at];
    if (axis.size == 1) continue;
    if (!fastest) fastest = axis.place;
    if (axis.place.dimension != fastest->dimension ||
        axis.place.stride != frames * fastest->stride) {
      return std::nullopt;
    }
    frames *= axis.size;
  }
  return fastest.value_or(AxisPlace{});
}

/// The request's sizes, with the one that it leaves out. They may cover less than all frames only
/// under `--missing drop`.
Dims sizes_for(std::int64_t frames, const Request& request, const View& view,
               std::vector<std::string>& warnings) {
  Dims sizes;
  for (const AxisSize& axis : request.axes) sizes.push_back(std::max<std::int64_t>(axis.size, 1));
  const std::int64_t given = volume(sizes);
  const auto open = std::ranges::find(request.axes, 0, &AxisSize::size);
  const bool infers = open != request.axes.end();
  if (infers ? frames % given == 0 : frames == given) {
    if (infers) sizes[open - request.axes.begin()] = frames / given;
    return sizes;
  }
  const std::int64_t per_entry = given / sizes[0];
  const std::int64_t whole = frames / per_entry;
  // More whole entries than were asked for are no remainder.
  const bool can_drop = whole > 0 && (infers ? open == request.axes.begin() : whole <= sizes[0]);
  if (!can_drop || request.read.missing != Missing::kDrop) {
    fail(ErrorCode::kInvalidRequest,
         "--axes sizes multiply to {}, which does not {} the {} frames: {}{}", given,
         infers ? "divide" : "equal", frames, view.describe_stack(),
         can_drop
             ? fmt::format("; --missing drop would keep {} along {}", whole, request.axes[0].axis)
             : "");
  }
  warnings.push_back(
      fmt::format("--missing drop keeps {} along {}, and drops the last {} of {} frames", whole,
                  request.axes[0].axis, frames - whole * per_entry, frames));
  sizes[0] = whole;
  return sizes;
}

void regroup_frames(const Request& request, const AxisPlace& place, View& view,
                    std::vector<std::string>& warnings) {
  const std::size_t leading = view.leading_axes();
  if (request.axes.size() + view.axes.size() - leading > kMaxRank) {
    fail(ErrorCode::kInvalidRequest, "--axes gives more than {} axes", kMaxRank);
  }
  std::int64_t frames = 1;
  for (std::size_t axis = 0; axis < leading; ++axis) {
    if (view.axes.size() < leading + 2 || view.axes[axis].name == 'Y' ||
        view.axes[axis].name == 'X') {
      fail(ErrorCode::kInvalidRequest, "--axes regroups frames, which need Y and X last: {}",
           view.describe_stack());
    }
    frames *= view.axes[axis].size;
  }
  for (const AxisSize& size : request.axes) {
    const ViewAxis* existing = view.find(size.axis);
    if (existing != nullptr && existing >= view.axes.begin() + leading) {
      fail(ErrorCode::kInvalidRequest, "--axes cannot name {}, an axis of each frame: {}",
           size.axis, view.describe_stack());
    }
  }

  const Dims sizes = sizes_for(frames, request, view, warnings);
  const Dims strides = dense_strides(sizes, place.stride);
  InlineVector<ViewAxis, kMaxAxes> regrouped;
  for (std::size_t at = 0; at < sizes.size(); ++at) {
    regrouped.push_back({.name = request.axes[at].axis,
                         .place = {place.dimension, strides[at]},
                         .size = sizes[at],
                         .count = sizes[at]});
  }
  for (std::size_t axis = leading; axis < view.axes.size(); ++axis)
    regrouped.push_back(view.axes[axis]);
  view.axes = regrouped;
}

/// The axes that number a stack's frames, by its headers or names.
struct RecordedAxes {
  std::string names;
  std::vector<std::int64_t> shape;
  /// In frames. 0 where that is not known, and for the axes within a frame.
  std::vector<std::int64_t> strides;
};

RecordedAxes recorded_axes(const Job& job, const Source& source) {
  const Dataset& stack = *job.stack;
  if (const auto& found = stack.info.auto_axes; found && &source == stack.series[0].get()) {
    return {found->axes, found->shape, stack.auto_strides};
  }
  const SeriesInfo& info = source.info();
  const Dims strides =
      dense_strides(Dims::of(std::span(info.shape).first(View(source).leading_axes())), 1);
  RecordedAxes recorded{info.axes, info.shape, {strides.begin(), strides.end()}};
  recorded.strides.resize(info.axes.size());
  return recorded;
}

/// Warns where the regrouped view contradicts them. Returns whether it has them all.
bool compare_axes(const RecordedAxes& recorded, const View& view, std::int64_t frame_stride,
                  std::vector<std::string>& warnings) {
  bool has_all = true;
  for (std::size_t at = 0; at < recorded.names.size(); ++at) {
    const char name = recorded.names[at];
    if (kUnlabelledAxes.find(name) != std::string_view::npos) continue;
    const ViewAxis* axis = view.find(name);
    has_all &= axis != nullptr;
    if (axis == nullptr) continue;
    const std::int64_t stride = axis->place.stride / frame_stride;
    const bool moved = recorded.strides[at] != 0 && stride != recorded.strides[at];
    if (axis->size == recorded.shape[at] && !moved) continue;
    const std::string conflict = axis->size != recorded.shape[at]
                                     ? fmt::format("makes {} {} long", name, axis->size)
                                     : fmt::format("takes a step along {} as {} frames, not {}",
                                                   name, stride, recorded.strides[at]);
    warnings.push_back(fmt::format("--axes {}, against the headers or names, which give {}",
                                   conflict, format_axes(recorded.names, recorded.shape)));
    return false;
  }
  return has_all;
}

}  // namespace

constinit const Operation kAxes{.check = check_regrouping};

Regrouped regroup(const Job& job, std::vector<std::string>& warnings) {
  const Request& request = job.request;
  const Source& source = chosen_series(*job.stack, request.read.series);
  Regrouped result{View(source)};
  View& view = result.view;
  if (volume(source.info().shape) == 0) {
    fail(ErrorCode::kBadData, "the result would be empty: {}", view.describe_stack());
  }
  if (!request.axes.empty()) {
    if (!place_of_frames(view)) {
      result.copy = std::make_shared<ArraySpec>(
          ArraySpec::plain(source.info(), first_axes(view.axes.size()), AxisList{1}));
      view = View(*result.copy);
    }
    const AxisPlace place = place_of_frames(view).value_or(AxisPlace{});
    regroup_frames(request, place, view, warnings);
    if (compare_axes(recorded_axes(job, source), view, place.stride, warnings)) {
      std::erase(warnings, job.stack->header_warning);
    }
  }
  rename_axes(request, true, view);
  return result;
}

}  // namespace restride
