#include "plan/implied_auto.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace restride {
namespace {

/// The axes that the request selects or bins along.
std::string narrowed_axes(const Request& request) {
  std::string letters;
  for (const AxisSelection& each : request.select) letters += each.axis;
  for (const AxisSize& each : request.bin) letters += each.axis;
  for (const Selection& region : request.regions) {
    for (const AxisSelection& each : region) letters += each.axis;
  }
  return letters;
}

bool is_stored_axis(char axis, const StackInfo& stack, std::optional<std::int64_t> chosen) {
  const auto has_it = [&](const SeriesInfo& series) {
    return series.axes.find(axis) != std::string::npos;
  };
  if (chosen && *chosen < std::ssize(stack.series)) return has_it(stack.series[*chosen]);
  return std::ranges::all_of(stack.series, has_it);
}

}  // namespace

ImpliedAuto implied_auto(const StackInfo& stack, const Request& request) {
  if (!stack.auto_axes || !request.axes.empty() || !request.read.pattern.empty()) return {};
  const AutoAxes& found = *stack.auto_axes;
  std::string narrowed = narrowed_axes(request);
  std::string named = narrowed + request.order;
  for (char& axis : narrowed) {
    const auto renamed = std::ranges::find(request.rename, axis, &AxisRename::to);
    if (renamed != request.rename.end()) axis = renamed->from;
  }
  for (const AxisRename& each : request.rename) named += each.from;
  const auto only_auto = std::ranges::find_if(narrowed, [&](char axis) {
    return axis != 'I' && found.axes.find(axis) != std::string::npos &&
           !is_stored_axis(axis, stack, request.read.series);
  });
  if (only_auto == narrowed.end()) return {};
  const std::string shape = format_axes(found.axes, found.shape);
  if (named.find('I') != std::string::npos) {
    return {false, fmt::format("the request names I, so {0} is taken to have one entry and no "
                               "frame is left out for it; --axes auto would read {1}",
                               *only_auto, shape)};
  }
  return {true, fmt::format("only headers or names give {}, so the stack is read with --axes "
                            "auto, as {}",
                            *only_auto, shape)};
}

}  // namespace restride
