#include "plan/reference.h"

#include <algorithm>

#include "base/fail.h"
#include "plan/items.h"

namespace restride {
namespace {

bool has_matched_axis(const Dataset* reference, const Request& request, char name) {
  if (reference == nullptr) return false;
  const SeriesInfo& info = reference_series(*reference, request).info();
  const std::size_t at = info.axes.find(name);
  return at != std::string::npos && is_matched(name, info.shape[at]);
}

}  // namespace

bool is_matched(char name, std::int64_t size) {
  return name == 'Y' || name == 'X' || ((name == 'C' || name == 'S') && size > 1);
}

bool references_match(const Job& job, char name) {
  return has_matched_axis(job.dark.get(), job.request, name) ||
         has_matched_axis(job.flat.get(), job.request, name);
}

const Source& reference_series(const Dataset& reference, const Request& request) {
  const std::size_t count = reference.info.series.size();
  if (count == 1) return *reference.series[0];
  // The stack's wells and positions say nothing about which series of a reference is meant.
  if (request.read.auto_axes || !request.read.pattern.empty()) {
    fail(ErrorCode::kAmbiguousInput,
         "the dark or flat at {} holds {} series, and --series chooses only the stack's: name the "
         "files of one",
         reference.info.files.at(0), count);
  }
  return chosen_series(reference, request.read.series);
}

ReferenceLayout reference_layout(const Job& job, const View& view, bool selected_only) {
  // In the stack's stored order, so that kernels walk both the same way.
  auto axes = view.axes;
  std::stable_sort(axes.begin(), axes.end(), stored_before);
  ReferenceLayout layout;
  for (const ViewAxis& axis : axes) {
    const char name = axis.reference_name();
    if (!references_match(job, name)) continue;
    ReferenceAxis covered{.name = name, .count = axis.size};
    if (selected_only) {
      const std::int64_t last = axis.start + (axis.count - 1) * axis.step;
      covered = {name, std::min(axis.start, last), std::abs(axis.step), axis.count};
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

View averaging_view(const Source& reference, const ReferenceLayout& layout) {
  View view(reference);
  for (ViewAxis& axis : view.axes) {
    if (is_matched(axis.name, axis.size)) continue;
    axis.bin = axis.count;
    axis.dropped = true;
  }
  for (const ReferenceAxis& covered : layout) {
    for (std::size_t at = 0; at < view.axes.size(); ++at) {
      ViewAxis& axis = view.axes[at];
      if (axis.name != covered.name || axis.dropped) continue;
      axis.start = covered.start;
      axis.step = covered.step;
      axis.count = covered.count;
      view.order.push_back(at);
    }
  }
  return view;
}

}  // namespace restride
