#include "array/summary.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/dtype.h"

namespace restride {
namespace {

std::string narrowing_warning(const Summary& summary, DType dtype) {
  std::string text;
  if (summary.clipped_values > 0) {
    text = fmt::format("{} values outside the range of {} were clipped{}", summary.clipped_values,
                       name_of(dtype), is_float(dtype) ? " to infinity" : "");
  }
  if (summary.nan_values > 0) {
    text +=
        fmt::format("{}{} NaN values became 0", text.empty() ? "" : ", and ", summary.nan_values);
  }
  return text;
}

}  // namespace

void warn_once(std::string warning, std::vector<std::string>& warnings) {
  if (std::ranges::count(warnings, warning) == 0) warnings.push_back(std::move(warning));
}

std::vector<std::string> counted_warnings(const Summary& summary, std::optional<DType> dtype) {
  std::vector<std::string> warnings;
  if (summary.floored_values > 0) {
    warnings.push_back(
        fmt::format("{} values reached the floor of 1e-6 in --minus-log", summary.floored_values));
  }
  if (summary.clipped_values > 0 || summary.nan_values > 0)
    warnings.push_back(
        narrowing_warning(summary, dtype.value_or(summary.result.arrays.at(0).dtype)));
  return warnings;
}

void add_counted_warnings(Summary& summary, std::optional<DType> dtype) {
  for (std::string& warning : counted_warnings(summary, dtype))
    summary.warnings.push_back(std::move(warning));
}

void add_counts(const Summary& part, Summary& whole) {
  whole.clipped_values += part.clipped_values;
  whole.nan_values += part.nan_values;
  whole.floored_values += part.floored_values;
  whole.bytes_read += part.bytes_read;
}

void add_pass(const PassInfo& pass, Summary& summary) {
  const auto same = std::ranges::find_if(summary.passes, [&](const PassInfo& other) {
    return other.input == pass.input && other.stages == pass.stages && other.output == pass.output;
  });
  if (same == summary.passes.end()) return summary.passes.push_back(pass);
  same->blocks += pass.blocks;
  same->block_bytes = std::max(same->block_bytes, pass.block_bytes);
}

Summary combined(const std::vector<Summary>& summaries) {
  Summary all{.result = summaries.at(0).result, .backend = summaries[0].backend};
  std::set<std::string_view> said;
  for (const Summary& summary : summaries) {
    add_counts(summary, all);
    all.scratch_bytes = std::max(all.scratch_bytes, summary.scratch_bytes);
    const std::vector<std::string> counted = counted_warnings(summary);
    for (const std::string& warning : summary.warnings) {
      if (std::ranges::count(counted, warning) == 0 && said.insert(warning).second)
        all.warnings.push_back(warning);
    }
    for (const PassInfo& pass : summary.passes) add_pass(pass, all);
  }
  add_counted_warnings(all);
  return all;
}

}  // namespace restride
