#include "formats/tiff/planes.h"

#include <algorithm>

#include "base/fail.h"

namespace restride::tiff {

PageId PageSeries::first_page() const {
  const auto found = std::ranges::find_if(pages, [](PageId id) { return id != kAbsentPage; });
  return found == pages.end() ? stand_in : *found;
}

void PageSeries::drop_unit_axes() {
  std::size_t kept = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1 && !(axis == 0 && keeps_first_axis)) continue;
    axes[kept] = axes[axis];
    shape[kept++] = shape[axis];
  }
  axes.resize(kept);
  shape.resize(kept);
}

void put_in_auto_order(PageSeries& series) {
  series.drop_unit_axes();
  AxisList order = first_axes(series.axes.size());
  std::stable_sort(order.begin(), order.end(), [&](std::size_t left, std::size_t right) {
    constexpr std::string_view kFirst = "TZC";
    return kFirst.find(series.axes[left]) < kFirst.find(series.axes[right]);
  });
  if (std::ranges::is_sorted(order)) return;
  const Dims stored_strides = dense_strides(Dims::of(series.shape), 1);
  Dims strides;
  std::string axes;
  std::vector<std::int64_t> shape;
  for (const std::size_t axis : order) {
    strides.push_back(stored_strides[axis]);
    axes += series.axes[axis];
    shape.push_back(series.shape[axis]);
  }
  std::vector<PageId> pages;
  pages.reserve(series.pages.size());
  const Dims extents = Dims::of(shape);
  Dims index(order.size(), 0);
  do {
    pages.push_back(series.pages[dot(index, strides)]);
  } while (advance(index, extents));
  series.axes = std::move(axes);
  series.shape = std::move(shape);
  series.pages = std::move(pages);
}

void settle_absent_planes(Opening& opening, PageSeries& series, bool is_wanted) {
  const std::int64_t absent = std::ranges::count(series.pages, kAbsentPage);
  if (absent == 0) return series.absence.clear();
  series.drop_unit_axes();
  const std::int64_t planes = std::ssize(series.pages);
  if (series.absence.empty()) {
    series.absence = fmt::format("{} of the {} planes of {} are in no file", absent, planes,
                                 series.name.empty() ? "the stack" : "'" + series.name + "'");
  }
  const std::int64_t per_entry = planes / series.shape[0];
  const std::int64_t whole =
      (std::ranges::find(series.pages, kAbsentPage) - series.pages.begin()) / per_entry;
  Warnings unseen;
  Warnings& warnings = is_wanted ? opening.warnings : unseen;
  if (opening.options.missing == Missing::kFill) {
    warnings.add("{}; --missing fill gives the absent planes the value of --fill", series.absence);
  } else if (opening.options.missing == Missing::kRefuse || whole == 0) {
    warnings.add("{}; an absent plane cannot be read", series.absence);
  } else {
    warnings.add("{}; --missing drop keeps {} of {} along {}", std::exchange(series.absence, {}),
                 whole, series.shape[0], series.axes[0]);
    series.shape[0] = whole;
    series.pages.resize(whole * per_entry);
    series.keeps_first_axis = true;
  }
}

}  // namespace restride::tiff
