#include "client/cli/preview/thumbnails.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "base/box.h"

namespace restride::cli {
namespace {

constexpr std::int64_t kWantedSamples = 200'000;

template <typename Element>
void widen_as(const std::byte* bytes, std::span<double> values) {
  for (double& value : values) {
    Element element;
    std::memcpy(static_cast<void*>(&element), bytes, sizeof element);
    value = static_cast<double>(element);
    bytes += sizeof element;
  }
}

/// In the order of DType.
constexpr std::array kWideners{
    widen_as<std::uint8_t>,  widen_as<std::int8_t>,   widen_as<std::uint16_t>,
    widen_as<std::int16_t>,  widen_as<std::uint32_t>, widen_as<std::int32_t>,
    widen_as<std::uint64_t>, widen_as<std::int64_t>,  widen_as<cv::float16_t>,
    widen_as<float>,         widen_as<double>};

/// Shares no factor with a row's length, so that every column and colour is sampled.
std::int64_t sample_step(const FramePicks& picks) {
  const std::int64_t row = picks.columns * picks.channels;
  std::int64_t step = ceil_div(std::ssize(picks.labels) * picks.rows * row, kWantedSamples);
  while (std::gcd(step, row) != 1) ++step;
  return step;
}

std::int64_t affordable_side(const FramePicks& picks, std::int64_t colours,
                             std::int64_t tile_side) {
  constexpr std::int64_t kMostValues = 3'000'000;
  // Cells of a few pixels differ too much in size to be shown as they are.
  std::int64_t wanted =
      std::min(picks.rows, picks.columns) < 4 * tile_side ? 2 * tile_side : tile_side;
  const std::int64_t most_pixels = kMostValues / colours / std::ssize(picks.labels);
  while (std::min(picks.rows, wanted) * std::min(picks.columns, wanted) > most_pixels) --wanted;
  return wanted;
}

}  // namespace

Thumbnails::Thumbnails(const FramePicks& picks, std::int64_t tile_side)
    : picks_(picks),
      colours_(std::min<std::int64_t>(picks.channels, 3)),
      rows_(std::min(picks.rows, affordable_side(picks, colours_, tile_side))),
      columns_(std::min(picks.columns, affordable_side(picks, colours_, tile_side))),
      sample_step_(sample_step(picks)),
      cells_(columns_ * colours_),
      means_(picks.labels.size()) {}

void Thumbnails::begin(const ResultInfo& result) {
  dtype_ = result.arrays.at(0).dtype;
  received_ = 0;
}

void Thumbnails::receive(std::size_t, std::int64_t, std::span<const std::byte> bytes) {
  constexpr std::size_t kPieceBytes = 16 << 10;
  const std::int64_t size = size_of(dtype_);
  std::vector<double> values;
  while (!bytes.empty()) {
    const std::span piece = bytes.first(std::min(bytes.size(), kPieceBytes));
    bytes = bytes.subspan(piece.size());
    pending_.insert(pending_.end(), piece.begin(), piece.end());
    values.resize(pending_.size() / size);
    kWideners.at(static_cast<std::size_t>(dtype_))(pending_.data(), values);
    pending_.erase(pending_.begin(), pending_.begin() + std::ssize(values) * size);
    add_values(values);
  }
}

void Thumbnails::add_values(std::span<const double> values) {
  const std::int64_t channels = picks_.channels;
  for (std::int64_t at = round_up(received_, sample_step_) - received_; at < std::ssize(values);
       at += sample_step_) {
    const bool is_alpha = (received_ + at) % channels >= colours_;
    if (std::isfinite(values[at]) && !is_alpha) samples_.push_back(values[at]);
  }
  // One thumbnail pixel's share of a row at a time.
  const std::int64_t row_length = picks_.columns * channels;
  while (!values.empty()) {
    const std::int64_t in_row = received_ % row_length;
    const std::int64_t column = in_row / channels * columns_ / picks_.columns;
    const std::int64_t end = ceil_div((column + 1) * picks_.columns, columns_) * channels;
    const std::int64_t count = std::min(end - in_row, std::ssize(values));
    Cell* const cell = &cells_[column * colours_];
    std::int64_t channel = in_row % channels;
    for (const double value : values.first(count)) {
      if (channel < colours_ && std::isfinite(value)) {
        cell[channel].sum += value;
        ++cell[channel].count;
      }
      if (++channel == channels) channel = 0;
    }
    values = values.subspan(count);
    received_ += count;
    if (in_row + count == row_length) end_row(received_ / row_length - 1);
  }
}

void Thumbnails::end_row(std::int64_t row) {
  const std::int64_t in_frame = row % picks_.rows;
  if ((in_frame + 1) * rows_ / picks_.rows == in_frame * rows_ / picks_.rows) return;
  std::vector<double> means;
  for (Cell& cell : cells_) {
    means.push_back(cell.count > 0 ? cell.sum / static_cast<double>(cell.count) : NAN);
    cell = {};
  }
  cv::Mat& frame = means_[frames_[row / picks_.rows]];
  const int depth = size_of(dtype_) <= 2 || dtype_ == DType::kFloat32 ? CV_32F : CV_64F;
  frame.create(static_cast<int>(rows_), static_cast<int>(means.size()), depth);
  const auto made = static_cast<int>(in_frame * rows_ / picks_.rows);
  cv::Mat(means).reshape(1, 1).convertTo(frame.row(made), depth);
}

std::vector<double> Thumbnails::means(std::size_t frame, int row) const {
  std::vector<double> means;
  means_[frame].row(row).convertTo(means, CV_64F);
  return means;
}

}  // namespace restride::cli
