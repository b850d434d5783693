#include "formats/tiff/dialects/ome_repair.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "formats/tiff/dialects/dialect.h"

namespace restride::tiff {
namespace {

constexpr std::size_t kOmeAxes = 3;

std::pair<std::int64_t, std::int64_t> range_of_starts(const OmeImage& image, std::size_t axis) {
  const auto [least, most] = std::ranges::minmax_element(
      image.runs, {}, [&](const OmeRun& run) { return run.start[axis]; });
  return {least->start[axis], most->start[axis]};
}

/// An index that is one too large shows it, and then any axis that has no 0 counts from 1.
void count_from_zero(OmeImage& image) {
  bool from_one = false;
  for (std::size_t axis = 0; axis < kOmeAxes; ++axis) {
    const auto [least, most] = range_of_starts(image, axis);
    from_one |= least == 1 && most >= image.shape[axis];
  }
  for (std::size_t axis = 0; from_one && axis < kOmeAxes; ++axis) {
    if (range_of_starts(image, axis).first < 1) continue;
    for (OmeRun& run : image.runs) --run.start[axis];
  }
}

/// The planes' own indices beat a size that is too small, and the pages give one that is missing.
void settle_sizes(OmeImage& image, std::optional<std::int64_t> pages) {
  for (std::size_t axis = 0; axis < kOmeAxes; ++axis) {
    const auto [least, most] = range_of_starts(image, axis);
    if (least == 0) image.shape[axis] = std::max(image.shape[axis], most + 1);
  }
  const std::int64_t planes = count_frames(image.shape);
  if (pages && image.unsized_axes.size() == 1 && planes > 0 && *pages > planes) {
    std::int64_t& size = image.shape[image.axes.find(image.unsized_axes[0])];
    if (*pages % (planes / size) == 0) size = *pages / (planes / size);
  }
}

/// Runs that give no indices follow one another.
void place_in_listed_order(OmeImage& image) {
  if (std::ranges::any_of(image.runs, &OmeRun::states_start)) return;
  std::int64_t plane = 0;
  for (OmeRun& run : image.runs) {
    std::int64_t rest = plane;
    for (std::size_t axis = kOmeAxes - 1; axis > 0; --axis) {
      run.start[axis] = rest % image.shape[axis];
      rest /= image.shape[axis];
    }
    run.start[0] = rest;
    plane = std::min(plane + run.count.value_or(1), Reader::kLargest);
  }
}

/// Images that name no page of the file that they share follow one another, if they fill it.
void share_out_pages(std::vector<OmeImage>& images, std::span<const std::int64_t> page_counts) {
  std::int64_t total = 0;
  for (const OmeImage& image : images) {
    if (page_counts.size() > 1 || image.runs.size() > 1 || image.runs[0].states_page) return;
    total = std::min(total + count_frames(image.shape), Reader::kLargest);
  }
  if (total != page_counts[0]) return;
  total = 0;
  for (OmeImage& image : images) {
    image.runs[0].first_page = total;
    total += count_frames(image.shape);
  }
}

/// A run with no count, or the only one of an image, goes on up to the next page that another
/// names. False if that would give the same pages to several that name none.
bool settle_counts(std::vector<OmeImage>& images, std::span<const std::int64_t> page_counts) {
  std::multiset<std::pair<std::size_t, std::int64_t>> named;
  for (const OmeImage& image : images) {
    for (const OmeRun& run : image.runs) named.emplace(run.file, run.first_page);
  }
  for (OmeImage& image : images) {
    for (OmeRun& run : image.runs) {
      if (run.states_count && image.runs.size() > 1) continue;
      const std::pair first(run.file, run.first_page);
      const auto next = named.upper_bound(first);
      if (!run.states_count && std::next(named.lower_bound(first)) != next) {
        if (!run.states_page) return false;
        continue;
      }
      const bool is_last = next == named.end() || next->first != run.file;
      const std::int64_t room = (is_last ? page_counts[run.file] : next->second) - run.first_page;
      run.count = std::max<std::int64_t>(room, run.count.value_or(0));
    }
  }
  return true;
}

}  // namespace

std::optional<std::vector<OmeImage>> repair_ome_images(std::vector<OmeImage> images,
                                                       std::span<const std::int64_t> page_counts) {
  std::optional<std::int64_t> pages;
  if (images.size() == 1) pages = std::reduce(page_counts.begin(), page_counts.end());
  for (OmeImage& image : images) {
    count_from_zero(image);
    settle_sizes(image, pages);
    if (count_frames(image.shape) < 0) return std::nullopt;
  }
  share_out_pages(images, page_counts);
  if (!settle_counts(images, page_counts)) return std::nullopt;
  for (OmeImage& image : images) place_in_listed_order(image);
  return images;
}

}  // namespace restride::tiff
