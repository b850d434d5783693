#include "array/summary.h"

#include <fmt/core.h>

#include "base/dtype.h"

namespace restride {

std::string narrowing_warning(const Summary& summary) {
  if (summary.clipped_values == 0 && summary.nan_values == 0) return {};
  const DType dtype = summary.result.arrays.at(0).dtype;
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

}  // namespace restride
