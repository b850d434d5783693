#include "client/cli/preview/contact_sheet.h"

#include <png.h>

#include <algorithm>
#include <cmath>
#include <opencv2/imgproc.hpp>

#include "base/box.h"
#include "base/fail.h"

namespace restride::cli {
namespace {

constexpr int kMargin = 12;
constexpr int kTextHeight = 22;
constexpr int kHistogramHeight = 90;
constexpr int kLabelWidth = 100;
constexpr int kLeastWidth = 720;
/// A thinner frame is stretched, or it would vanish.
constexpr double kMostElongation = 8;
constexpr double kClippedShare = 0.005;

// Red, green, blue.
const cv::Scalar kBackground(24, 26, 30);
const cv::Scalar kInk(225, 228, 232);
const cv::Scalar kDimInk(110, 118, 130);
const cv::Scalar kAccent(255, 176, 60);

struct Interval {
  double low = 0;
  double high = 0;

  /// From 0 to 1 within the range. Halving first keeps the widest float64 range finite.
  double position(double value) const {
    return high > low ? (value / 2 - low / 2) / (high / 2 - low / 2) : 0.5;
  }
};

/// Percentiles, unless nearly all values are equal, as in a mask.
Interval contrast_of(const std::vector<double>& sorted) {
  if (sorted.empty()) return {};
  const auto clipped = static_cast<std::size_t>(kClippedShare * static_cast<double>(sorted.size()));
  const Interval range{sorted[clipped], sorted[sorted.size() - 1 - clipped]};
  return range.high > range.low ? range : Interval{sorted.front(), sorted.back()};
}

/// `across` places the text in `area`: 0 at the left, 1 at the right. Long text shrinks to fit.
void draw_text(cv::Mat& sheet, const std::string& text, cv::Rect area, double across,
               const cv::Scalar& colour) {
  constexpr double kScale = 0.48;
  const double width = cv::getTextSize(text, cv::FONT_HERSHEY_SIMPLEX, kScale, 1, nullptr).width;
  const double fit = std::min(1.0, area.width / (width + 1));
  const cv::Point start(area.x + cvRound(across * (area.width - fit * width)), area.y + 15);
  cv::putText(sheet, text, start, cv::FONT_HERSHEY_SIMPLEX, fit * kScale, colour, 1, cv::LINE_AA);
}

void draw_frame(cv::Mat tile, const Thumbnails& thumbnails, std::size_t frame, Interval range) {
  cv::Mat small(static_cast<int>(thumbnails.rows()), static_cast<int>(thumbnails.columns()),
                CV_8UC(static_cast<int>(thumbnails.colours())));
  for (int row = 0; row < small.rows; ++row) {
    std::ranges::transform(thumbnails.means(frame, row), small.ptr(row), [&](double mean) {
      return std::isnan(mean) ? 0 : cvRound(255 * std::clamp(range.position(mean), 0.0, 1.0));
    });
  }
  if (small.channels() == 1) cv::cvtColor(small, small, cv::COLOR_GRAY2RGB);
  const bool enlarges = small.cols <= tile.cols && small.rows <= tile.rows;
  cv::resize(small, tile, tile.size(), 0, 0, enlarges ? cv::INTER_NEAREST : cv::INTER_AREA);
}

std::string listed(std::span<const ValueRange> ranges) {
  constexpr std::size_t kMostListed = 4;
  if (ranges.size() > kMostListed) return fmt::format("each of {} ranges as 0 to 1", ranges.size());
  std::string text;
  for (const auto& [low, high] : ranges) text += fmt::format("{:.5g} to {:.5g}, ", low, high);
  return text + "each as 0 to 1";
}

/// Counts are on a log scale, so that hot pixels show beside the bulk.
void draw_histogram(cv::Mat& sheet, cv::Rect area, const std::vector<double>& sorted,
                    Interval contrast, std::span<const ValueRange> rescaled) {
  const cv::Rect caption(area.x, area.br().y + 2, area.width, kTextHeight);
  if (sorted.empty()) return draw_text(sheet, "no finite values", caption, 0.5, kAccent);
  const Interval all{std::min(sorted.front(), contrast.low),
                     std::max(sorted.back(), contrast.high)};
  std::vector<int> counts(area.width / 4);
  const int bins = static_cast<int>(counts.size());
  const auto bin_at = [&](double value) {
    return std::min(static_cast<int>(all.position(value) * bins), bins - 1);
  };
  for (const double value : sorted) ++counts[bin_at(value)];
  const double tallest = std::log1p(std::ranges::max(counts));
  const int low_bin = bin_at(contrast.low);
  const int high_bin = bin_at(contrast.high);
  for (int bin = 0; bin < bins; ++bin) {
    const int height = cvRound(area.height * std::log1p(counts[bin]) / tallest);
    const cv::Rect bar(area.x + 4 * bin, area.br().y - height, 3, height);
    sheet(bar).setTo(bin >= low_bin && bin <= high_bin ? kInk : kDimInk);
  }
  for (const int x : {4 * low_bin - 1, 4 * high_bin + 3}) {
    sheet(cv::Rect(area.x + x, area.y, 1, area.height)).setTo(kAccent);
  }
  // Several ranges have no unit in common but their own width.
  const auto label = [&](double value) {
    if (rescaled.size() == 1) value = std::lerp(rescaled[0].low, rescaled[0].high, value);
    return fmt::format("{:.5g}", value);
  };
  draw_text(sheet, label(all.low), caption, 0, kInk);
  draw_text(sheet, label(all.high), caption, 1, kInk);
  std::string chosen = fmt::format("black {}, white {}", label(contrast.low), label(contrast.high));
  if (!rescaled.empty())
    chosen = "--rescale: " + (rescaled.size() == 1 ? chosen : listed(rescaled));
  draw_text(sheet, chosen + " (log counts)",
            {caption.x + kLabelWidth, caption.y, caption.width - 2 * kLabelWidth, caption.height},
            0.5, kAccent);
}

std::vector<std::byte> encode_png(const cv::Mat& sheet) {
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(sheet.cols),
                  .height = static_cast<png_uint_32>(sheet.rows),
                  .format = PNG_FORMAT_RGB};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::vector<std::byte> file(size);
  if (png_image_write_to_memory(&image, file.data(), &size, 0, sheet.data, 0, nullptr) == 0) {
    fail(ErrorCode::kInternal, "cannot encode the picture: {}", std::string(image.message));
  }
  file.resize(size);
  return file;
}

}  // namespace

int tile_side(const FramePicks& picks) {
  const double across = std::ceil(std::sqrt(static_cast<double>(picks.labels.size())));
  return std::clamp(cvRound(1040 / across), 96, kLeastWidth);
}

std::vector<std::byte> draw_contact_sheet(const FramePicks& picks, const Thumbnails& thumbnails,
                                          const std::string& title,
                                          std::span<const ValueRange> rescaled) {
  const int count = static_cast<int>(picks.labels.size());
  const double aspect =
      std::clamp(static_cast<double>(picks.columns) / static_cast<double>(picks.rows),
                 1 / kMostElongation, kMostElongation);
  const double side = tile_side(picks);
  const cv::Size tile(cvRound(side * std::min(aspect, 1.0)), cvRound(side / std::max(aspect, 1.0)));
  const cv::Size cell(std::max(tile.width, 96) + kMargin, tile.height + kTextHeight + kMargin / 2);
  const int across = cvCeil(std::sqrt(count));
  const int grid_top = kMargin + kTextHeight + kMargin / 2;
  const int grid_bottom = grid_top + static_cast<int>(ceil_div(count, across)) * cell.height;
  const int width = std::max(across * cell.width - kMargin, kLeastWidth);
  cv::Mat sheet(grid_bottom + kHistogramHeight + kTextHeight + kMargin, width + 2 * kMargin,
                CV_8UC3, kBackground);

  std::vector<double> sorted = thumbnails.samples();
  std::ranges::sort(sorted);
  const Interval contrast = rescaled.empty() ? contrast_of(sorted) : Interval{0, 1};
  draw_text(sheet, title, {kMargin, kMargin, width, kTextHeight}, 0, kInk);
  for (int frame = 0; frame < count; ++frame) {
    const cv::Point corner(kMargin + frame % across * cell.width,
                           grid_top + frame / across * cell.height);
    draw_frame(sheet(cv::Rect(corner, tile)), thumbnails, frame, contrast);
    draw_text(sheet, picks.labels[frame],
              {corner.x, corner.y + tile.height, cell.width - kMargin, kTextHeight}, 0, kInk);
  }
  draw_histogram(sheet, {kMargin, grid_bottom, width, kHistogramHeight}, sorted, contrast,
                 rescaled);
  return encode_png(sheet);
}

}  // namespace restride::cli
