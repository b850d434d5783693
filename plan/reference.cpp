#include "plan/reference.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "plan/items.h"

namespace restride {
namespace {

/// Whether this axis of a dark or flat is matched to the stack's, as opposed to averaged.
bool is_matched(char name, std::int64_t size) {
  return name == 'Y' || name == 'X' || ((name == 'C' || name == 'S') && size > 1);
}

bool has_matched_axis(const Dataset* reference, const Request& request, char name) {
  if (reference == nullptr) return false;
  const SeriesInfo& info = reference_series(*reference, request).info();
  const std::size_t at = info.axes.find(name);
  return at != std::string::npos && is_matched(name, info.shape[at]);
}

void check_reference(const Dataset* reference, std::string_view flag, const Request& request,
                     const Plan& plan) {
  if (reference == nullptr) return;
  const SeriesInfo& info = reference_series(*reference, request).info();
  for (std::size_t at = 0; at < info.axes.size(); ++at) {
    const PlanAxis* axis = plan.find(info.axes[at]);
    if (info.shape[at] == 0 || (is_matched(info.axes[at], info.shape[at]) &&
                                (axis == nullptr || axis->size != info.shape[at]))) {
      fail(ErrorCode::kInvalidRequest, "{} is {}, which does not match along {}: {}", flag,
           format_axes(info.axes, info.shape), info.axes[at], plan.describe_stack());
    }
  }
}

}  // namespace

const Source& reference_series(const Dataset& reference, const Request& request) {
  return chosen_series(reference,
                       reference.info.series.size() > 1 ? request.read.series : std::nullopt);
}

void check_references(const Job& job, const Plan& plan) {
  check_reference(job.dark.get(), "--dark", job.request, plan);
  check_reference(job.flat.get(), "--flat", job.request, plan);
}

ReferenceLayout reference_layout(const Job& job, const Plan& plan, bool selected_only) {
  // In the stack's stored order, so that kernels walk both the same way.
  auto axes = plan.axes;
  std::stable_sort(axes.begin(), axes.end(), stored_before);
  ReferenceLayout layout;
  for (const PlanAxis& axis : axes) {
    if (!has_matched_axis(job.dark.get(), job.request, axis.name) &&
        !has_matched_axis(job.flat.get(), job.request, axis.name)) {
      continue;
    }
    ReferenceAxis covered{.name = axis.name, .count = axis.size};
    if (selected_only) {
      const std::int64_t last = axis.start + (axis.count - 1) * axis.step;
      covered = {axis.name, std::min(axis.start, last), std::abs(axis.step), axis.count};
    }
    layout.push_back(covered);
  }
  std::int64_t stride = 1;
  for (std::size_t at = layout.size(); at-- > 0;) {
    layout[at].stride = stride;
    stride *= layout[at].count;
  }
  return layout;
}

Plan averaging_plan(const Source& reference, const ReferenceLayout& layout) {
  Plan plan(reference);
  for (PlanAxis& axis : plan.axes) {
    if (is_matched(axis.name, axis.size)) continue;
    axis.bin = axis.count;
    axis.dropped = true;
  }
  for (const ReferenceAxis& covered : layout) {
    for (std::size_t at = 0; at < plan.axes.size(); ++at) {
      PlanAxis& axis = plan.axes[at];
      if (axis.name != covered.name || axis.dropped) continue;
      axis.start = covered.start;
      axis.step = covered.step;
      axis.count = covered.count;
      plan.order.push_back(at);
    }
  }
  return plan;
}

}  // namespace restride
