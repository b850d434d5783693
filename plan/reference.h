#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "plan/job.h"
#include "plan/plan.h"

namespace restride {

/// One axis of the dark and gain arrays. It holds the stack's indices `start + k * step`.
struct ReferenceAxis {
  char name = 0;
  std::int64_t start = 0;
  std::int64_t step = 1;
  std::int64_t count = 1;
  /// In elements.
  std::int64_t stride = 0;

  bool operator==(const ReferenceAxis&) const = default;
};

/// The row-major layout that the dark and gain arrays share; no axes when there are none.
using ReferenceLayout = InlineVector<ReferenceAxis, kMaxAxes>;

/// The series of a dark or flat input that goes with the request.
const Source& reference_series(const Dataset& reference, const Request& request);

/// Throws unless the job's dark and flat fit the plan's stack.
void check_references(const Job& job, const Plan& plan);

/// With `selected_only`, covers just what the plan selects; otherwise whole axes, for many plans.
ReferenceLayout reference_layout(const Job& job, const Plan& plan, bool selected_only);

/// Averages a dark or flat series. The result has those of the layout's axes that the series has.
Plan averaging_plan(const Source& reference, const ReferenceLayout& layout);

}  // namespace restride
