#include "plan/corrections.h"

#include <algorithm>
#include <numeric>

#include "base/fail.h"
#include "plan/job_plan.h"
#include "plan/ops/operations.h"

namespace restride {
namespace {

/// Widens a layout to hold a view's indices too. `name_of` gives an axis's name there.
template <typename NameOf>
void cover(const View& view, NameOf name_of, ReferenceLayout& layout) {
  for (const ViewAxis& axis : view.axes) {
    auto* held = std::ranges::find(layout, std::invoke(name_of, axis), &ReferenceAxis::name);
    if (held == layout.end()) continue;
    const auto [lowest, highest] =
        std::minmax({held->start, held->last(), axis.start, axis.last()});
    held->step = std::gcd(std::gcd(held->step, axis.step), axis.start - held->start);
    held->start = lowest;
    held->count = (highest - lowest) / held->step + 1;
  }
  make_row_major(layout);
}

/// With the bins that are made before the values are corrected, and no others.
View bins_before_correcting(const Request& request, View view) {
  for (ViewAxis& axis : view.axes) {
    const std::int64_t bin = axis.turn > 0 ? axis.bin_before : axis.bin;
    axis.set_bin(request.bin_first ? bin : 1, BinMode::kMean);
  }
  return view;
}

void check_same_bins(const View& first, const View& view) {
  for (const ViewAxis& axis : view.axes) {
    const ViewAxis* other = first.find(axis.name);
    if (axis.bin == 1 || other == nullptr || other->step == axis.step) continue;
    fail(ErrorCode::kInvalidRequest,
         "--bin-first bins the dark and flat once, so all regions need the same step along {}",
         axis.name);
  }
}

Drift drift_of(const Job& job, const View& first, std::vector<std::string>& warnings) {
  // The request's own views may have axes in front of this one.
  std::vector<std::string> repeated;
  const View stack = regroup(job, repeated).view;
  const ViewAxis& axis = *first.find(stack.axes[0].name);
  if (stack.leading_axes() == 0 || axis.name == 'C' || axis.is_in_frame() ||
      references_match(job, axis.reference_name())) {
    fail(ErrorCode::kInvalidRequest,
         "--flat-after goes along the first axis, which must number frames: {}",
         stack.describe_stack());
  }
  if (axis.size == 1) {
    warnings.push_back(
        fmt::format("--flat-after has no effect, since the first axis has one entry: {}",
                    stack.describe_stack()));
  }
  return {axis.name, axis.size, static_cast<double>((axis.bin - 1) * axis.step) / 2};
}

/// The axes along which frames differ in their numbers, with the view's first index of each.
ReferenceLayout frame_axes(const Request& request, const std::optional<Drift>& drift,
                           const View& view) {
  ReferenceLayout layout;
  for (const std::size_t at : view.stored_axes()) {
    const ViewAxis& axis = view.axes[at];
    if (request.air.empty() ? drift && drift->axis == axis.name
                            : !axis.is_in_frame() && !axis.added) {
      layout.push_back({axis.name, axis.start, std::abs(axis.step)});
    }
  }
  return layout;
}

std::vector<ReferenceBin> reference_bins(const View& view, const ReferenceLayout& firsts) {
  std::vector<ReferenceBin> bins;
  for (const ReferenceAxis& held : firsts) {
    const ViewAxis& axis = *std::ranges::find(view.axes, held.name, &ViewAxis::reference_name);
    bins.push_back(axis.bin == 1
                       ? ReferenceBin()
                       : ReferenceBin{axis.bin, axis.step, held.start % held.step, held.step});
  }
  return bins;
}

}  // namespace

std::int64_t Corrections::frame_bytes(DType type) const {
  return checked_product(entry_count(frames), size_of(type) * ((drift ? 1 : 0) + (air ? 1 : 0)));
}

Corrections corrections_of(const Job& job, JobPlan& whole) {
  const Request& request = job.request;
  if (!is_corrected(job)) return {};
  if ((job.flat_after || !request.air.empty()) && whole.items && !whole.items->share_one_series()) {
    fail(ErrorCode::kInvalidRequest,
         "{} needs one stack of frames, but --pack takes these files or series one by one",
         job.flat_after ? "--flat-after" : "--air");
  }
  const View first = bins_before_correcting(request, whole.first_view());
  const View corrected = first.first_of_each_bin();
  Corrections all{.taken = reference_layout(job, corrected, true),
                  .window = reference_layout(job, first, whole.dense.has_value())};
  if (job.flat_after) all.drift = drift_of(job, first, whole.warnings);
  all.frames = frame_axes(request, all.drift, first);
  for (std::int64_t item = 0; item < (whole.items ? whole.items->size() : 1); ++item) {
    const View view = item == 0 ? first : bins_before_correcting(request, whole.items->view(item));
    if (job.dark || job.flat) check_same_bins(first, view);
    cover(view.first_of_each_bin(), &ViewAxis::reference_name, all.taken);
    cover(view, &ViewAxis::name, all.frames);
  }
  if (whole.dense) {
    all.values_per_entry =
        corrected.selected_bytes() / corrected.spec->element_size() / entry_count(all.taken);
  }
  if (request.bin_first) all.bins = reference_bins(first, all.taken);
  if (!request.air.empty()) {
    cover(all.air.emplace(air_view(request, first, all.frames)), &ViewAxis::reference_name,
          all.window);
  }
  return all;
}

}  // namespace restride
