#include "client/cli/preview/frame_picks.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/box.h"

namespace restride::cli {
namespace {

/// Indices `first + k * step` of one of the result's axes, for k below `count`.
struct Spacing {
  std::int64_t first = 0;
  std::int64_t step = 1;
  std::int64_t count = 1;
};

std::int64_t extent_of(const ResultInfo& result, char axis) {
  const std::size_t position = result.axes.find(axis);
  return position == std::string::npos ? 1 : result.shape[position];
}

/// Centred. A few indices are given up if that reaches both ends of the axis better.
Spacing spread(std::int64_t extent, std::int64_t count) {
  std::int64_t step = count > 1 ? (extent - 1) / (count - 1) : extent;
  if (extent - 1 - step * (count - 1) >= 2 * step) count = ceil_div(extent, ++step);
  return {(extent - 1 - step * (count - 1)) / 2, step, count};
}

/// Shares the frames among the axes in turn.
std::vector<Spacing> spread_all(const Dims& extents, std::int64_t most_frames) {
  Dims counts(extents.size(), 1);
  for (bool grew = true; std::exchange(grew, false);) {
    for (std::size_t axis = extents.size(); axis-- > 0;) {
      const std::int64_t frames = volume(counts) / counts[axis] * (counts[axis] + 1);
      if (counts[axis] == extents[axis] || frames > most_frames) continue;
      ++counts[axis];
      grew = true;
    }
  }
  std::vector<Spacing> spacings;
  spacings.reserve(extents.size());
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    spacings.push_back(spread(extents[axis], counts[axis]));
  }
  return spacings;
}

std::int64_t bin_of(const Request& request, char axis) {
  const auto found = std::ranges::find(request.bin, axis, &AxisSize::axis);
  return found == request.bin.end() ? 1 : found->size;
}

/// Narrows the request's selection, so that its result has only these indices of the axis.
void narrow(Request& request, char axis, std::int64_t stack_extent, Spacing wanted) {
  auto slice = std::ranges::find(request.select, axis, &AxisSelection::axis);
  if (slice == request.select.end()) slice = request.select.insert(slice, {.axis = axis});
  const bool ascends = slice->step > 0;
  std::int64_t start = slice->start.value_or(ascends ? 0 : -1);
  start = std::clamp<std::int64_t>(start < 0 ? start + stack_extent : start, 0, stack_extent - 1);
  const std::int64_t bin = bin_of(request, axis);
  slice->start = start + wanted.first * bin * slice->step;
  if (bin == 1) slice->step *= wanted.step;
  const std::int64_t stop =
      *slice->start + (wanted.count * bin - 1) * slice->step + (ascends ? 1 : -1);
  slice->stop = stop < 0 ? std::nullopt : std::optional(stop);
}

}  // namespace

FramePicks pick_frames(const Request& request, const ResultInfo& stack, const ResultInfo& result,
                       std::int64_t most_frames) {
  FramePicks picks;
  std::string leading = result.axes;
  std::string picture;
  if (leading.size() > 2 && std::erase(leading, 'S') > 0) {
    const std::int64_t samples = extent_of(result, 'S');
    const bool is_colour = samples == 3 || samples == 4;
    if (is_colour) picks.channels = samples;
    (is_colour ? picture : leading).insert(0, 1, 'S');
  }
  for (std::int64_t* side : {&picks.columns, &picks.rows}) {
    if (leading.empty()) break;
    *side = extent_of(result, leading.back());
    picture.insert(0, 1, leading.back());
    leading.pop_back();
  }

  Dims extents;
  for (const char axis : leading) extents.push_back(extent_of(result, axis));
  const std::vector<Spacing> spacings = spread_all(extents, most_frames);
  // A slice cannot skip between bins, so a binned axis takes one request for each index.
  const auto is_split = [&](std::size_t axis) {
    return bin_of(request, leading[axis]) > 1 && spacings[axis].step > 1;
  };
  Dims counts;
  Dims fetch_counts;
  for (std::size_t axis = 0; axis < leading.size(); ++axis) {
    counts.push_back(spacings[axis].count);
    fetch_counts.push_back(is_split(axis) ? spacings[axis].count : 1);
  }
  picks.fetches.resize(volume(fetch_counts));
  Dims index(leading.size(), 0);
  do {
    std::string label;
    std::int64_t fetch_number = 0;
    Request narrowed = request;
    narrowed.order = leading + picture;
    for (std::size_t axis = 0; axis < leading.size(); ++axis) {
      const std::int64_t position = spacings[axis].first + index[axis] * spacings[axis].step;
      label += fmt::format("{}{}={}", label.empty() ? "" : " ", leading[axis], position);
      fetch_number = fetch_number * fetch_counts[axis] + (is_split(axis) ? index[axis] : 0);
      if (extents[axis] == 1) continue;
      narrow(narrowed, leading[axis], extent_of(stack, leading[axis]),
             is_split(axis) ? Spacing{position} : spacings[axis]);
    }
    FramePicks::Fetch& fetch = picks.fetches[fetch_number];
    fetch.request = narrowed;
    fetch.frames.push_back(picks.labels.size());
    picks.labels.push_back(label);
  } while (advance(index, counts));
  return picks;
}

}  // namespace restride::cli
