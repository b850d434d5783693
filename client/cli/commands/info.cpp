#include <fmt/format.h>

#include "base/box.h"
#include "base/fail.h"
#include "base/text.h"
#include "client/cli/commands/commands.h"
#include "client/cli/terminal/console.h"
#include "client/cli/terminal/json_report.h"

namespace restride::cli {
namespace {

void print_field(std::string_view label, std::string_view value) {
  print_line(fmt::format("{:<13}{}", label, value));
}

/// A long list shows its two ends.
void print_list(std::size_t count, const std::function<std::string(std::size_t)>& describe) {
  constexpr std::size_t kShownAtEachEnd = 10;
  for (std::size_t index = 0; index < count; ++index) {
    if (index == kShownAtEachEnd && count > 2 * kShownAtEachEnd + 1) {
      print_field("", fmt::format("... {} more, which --json lists", count - 2 * kShownAtEachEnd));
      index = count - kShownAtEachEnd;
    }
    print_field("", describe(index));
  }
}

std::string series_line(const SeriesInfo& series) {
  return fmt::format("{} {}{}{}", name_of(series.dtype), format_axes(series.axes, series.shape),
                     series.name.empty() ? "" : ", ", series.name);
}

void print_series(const SeriesInfo& series) {
  if (!series.name.empty()) print_field("name", series.name);
  print_field("axes", format_axes(series.axes, series.shape));
  print_field("type", name_of(series.dtype));
  print_field("bit depth", fmt::to_string(series.bit_depth));
  print_field("size", format_bytes(checked_product(volume(series.shape), size_of(series.dtype))));
  print_field("compression", series.compression);
  std::vector<std::string> sizes;
  sizes.reserve(series.pixel_sizes.size());
  for (const auto& [axis, size, unit] : series.pixel_sizes) {
    sizes.push_back(fmt::format("{} {:g}{}{}", axis, size, unit.empty() ? "" : " ", unit));
  }
  print_field("pixel size", sizes.empty() ? "unknown" : fmt::to_string(fmt::join(sizes, ", ")));
  if (!series.channels.empty()) print_field("channels", fmt::to_string(series.channels.size()));
  print_list(series.channels.size(), [&](std::size_t index) {
    const auto& [name, color] = series.channels[index];
    return fmt::format("{}: {}{}{}", index, name, color.empty() ? "" : " #", color);
  });
  if (series.orientation != 1) {
    print_field("orientation", fmt::format("{} (not applied)", series.orientation));
  }
  if (series.min_is_white) print_field("min-is-white", "yes (not applied)");
}

void print_stack(const StackInfo& stack, std::size_t chosen) {
  print_series(stack.series[chosen]);
  print_field("dialect", stack.dialect);
  if (stack.series.size() > 1) {
    print_field("series", fmt::format("{}, of which number {} is shown above; choose with --series",
                                      stack.series.size(), chosen));
    print_list(stack.series.size(), [&](std::size_t index) {
      return fmt::format("{}: {}", index, series_line(stack.series[index]));
    });
  }
  if (const auto& found = stack.auto_axes) {
    print_field(
        "auto",
        fmt::format(
            "{}{}, with --axes auto", format_axes(found->axes, found->shape),
            found->series_count > 1 ? fmt::format(" in {} series", found->series_count) : ""));
  }
  if (!stack.suggested_pattern.empty()) {
    print_field("pattern", fmt::format("try --pattern '{}'", stack.suggested_pattern));
  }
  print_field("files", fmt::to_string(stack.files.size()));
  print_list(stack.files.size(), [&](std::size_t index) { return stack.files[index]; });
}

}  // namespace

int run_info(const Invocation& invocation, const Route& route) {
  const std::unique_ptr<Stack> stack = route.open(invocation.inputs);
  const StackInfo& info = stack->info();
  const auto chosen = static_cast<std::size_t>(invocation.request.read.series.value_or(0));
  if (chosen >= info.series.size()) {
    fail(ErrorCode::kInvalidRequest, "there is no series {}: the input has {}, numbered from 0",
         chosen, info.series.size());
  }
  if (invocation.json) {
    print_document(stack_json(info, chosen));
  } else {
    print_stack(info, chosen);
  }
  print_warnings(info.warnings);
  return 0;
}

}  // namespace restride::cli
