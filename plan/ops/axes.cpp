#include <algorithm>

#include "base/fail.h"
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

void regroup_frames(const std::vector<AxisSize>& sizes, const AxisPlace& place, View& view) {
  const std::size_t leading = view.leading_axes();
  if (sizes.size() + view.axes.size() - leading > kMaxRank) {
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
  std::int64_t given = 1;
  bool inferred = false;
  for (const AxisSize& size : sizes) {
    const ViewAxis* existing = view.find(size.axis);
    if (existing != nullptr && existing >= view.axes.begin() + leading) {
      fail(ErrorCode::kInvalidRequest, "--axes cannot name {}, an axis of each frame: {}",
           size.axis, view.describe_stack());
    }
    inferred |= size.size == 0;
    given = checked_product(given, std::max<std::int64_t>(size.size, 1));
  }
  if (inferred ? frames % given != 0 : frames != given) {
    fail(ErrorCode::kInvalidRequest,
         "--axes sizes multiply to {}, which does not {} the {} frames: {}", given,
         inferred ? "divide" : "equal", frames, view.describe_stack());
  }

  InlineVector<ViewAxis, kMaxAxes> regrouped;
  std::int64_t stride = frames * place.stride;
  for (const AxisSize& size : sizes) {
    const std::int64_t count = size.size == 0 ? frames / given : size.size;
    stride /= count;
    regrouped.push_back(
        {.name = size.axis, .place = {place.dimension, stride}, .size = count, .count = count});
  }
  for (std::size_t axis = leading; axis < view.axes.size(); ++axis)
    regrouped.push_back(view.axes[axis]);
  view.axes = regrouped;
}

}  // namespace

constinit const Operation kAxes{.check = check_regrouping};

Regrouped regroup(const Source& source, const Request& request) {
  Regrouped result{View(source)};
  View& view = result.view;
  if (volume(source.info().shape) == 0) {
    fail(ErrorCode::kBadData, "the result would be empty: {}", view.describe_stack());
  }
  if (request.axes.empty()) return result;
  if (!place_of_frames(view)) {
    result.copy = std::make_shared<ArraySpec>(
        ArraySpec::plain(source.info(), first_axes(view.axes.size()), AxisList{1}));
    view = View(*result.copy);
  }
  regroup_frames(request.axes, place_of_frames(view).value_or(AxisPlace{}), view);
  return result;
}

}  // namespace restride
