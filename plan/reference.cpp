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

void make_row_major(ReferenceLayout& layout) {
  std::int64_t stride = 1;
  for (std::size_t at = layout.size(); at-- > 0;) {
    layout[at].stride = stride;
    stride *= layout[at].count;
  }
}

std::int64_t entry_count(const ReferenceLayout& layout) {
  std::int64_t count = 1;
  for (const ReferenceAxis& axis : layout) count = checked_product(count, axis.count);
  return count;
}

bool is_matched(char name, std::int64_t size) {
  return name == 'Y' || name == 'X' || ((name == 'C' || name == 'S') && size > 1);
}

bool references_match(const Job& job, char name) {
  return has_matched_axis(job.dark.get(), job.request, name) ||
         has_matched_axis(job.flat.get(), job.request, name) ||
         has_matched_axis(job.flat_after.get(), job.request, name);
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
    if (selected_only) covered = {name, axis.lowest(), std::abs(axis.step), axis.count};
    layout.push_back(covered);
  }
  make_row_major(layout);
  return layout;
}

View combined_outside(View view, const ReferenceLayout& layout, ReferenceMode mode) {
  for (ViewAxis& axis : view.axes) {
    axis.dropped = std::ranges::count(layout, axis.name, &ReferenceAxis::name) == 0;
    if (!axis.dropped) continue;
    axis.bin = axis.count;
    if (mode == ReferenceMode::kMedian && axis.count > 1) axis.reduced = Projection::Mode::kMedian;
  }
  view.order = {};
  for (const ReferenceAxis& covered : layout) {
    const std::size_t at = view.find(covered.name) - view.axes.begin();
    view.axes[at].start = covered.start;
    view.axes[at].step = covered.step;
    view.axes[at].count = covered.count;
    view.order.push_back(at);
  }
  return view;
}

View combining_view(const Source& reference, const ReferenceLayout& layout, ReferenceMode mode) {
  const View view(reference);
  ReferenceLayout own;
  for (const ReferenceAxis& covered : layout) {
    const ViewAxis* axis = view.find(covered.name);
    if (axis != nullptr && is_matched(axis->name, axis->size)) own.push_back(covered);
  }
  return combined_outside(view, own, mode);
}

}  // namespace restride
