#pragma once

#include <cstdint>
#include <opencv2/core.hpp>
#include <span>
#include <vector>

#include "client/cli/preview/frame_picks.h"
#include "restride/receiver.h"

namespace restride::cli {

/// Shrinks frames of any size by averaging as their bytes arrive, and samples their values.
/// Values that are not finite count for nothing.
class Thumbnails final : public Receiver {
 public:
  /// For tiles whose longer side is `tile_side`. All together hold 3 million values at most.
  Thumbnails(const FramePicks& picks, std::int64_t tile_side);

  /// The frames that the next result holds. They outlive it.
  void expect(std::span<const std::size_t> frames) { frames_ = frames; }

  void begin(const ResultInfo& result) override;
  void receive(std::size_t array, std::int64_t offset, std::span<const std::byte> bytes) override;
  void finish(const Summary&) override {}

  std::int64_t rows() const { return rows_; }
  std::int64_t columns() const { return columns_; }
  /// 1, or 3 for red, green and blue.
  std::int64_t colours() const { return colours_; }
  /// `columns` x `colours` of them, NaN where there was no value.
  std::vector<double> means(std::size_t frame, int row) const;
  /// Single values from all over the frames.
  const std::vector<double>& samples() const { return samples_; }

 private:
  struct Cell {
    double sum = 0;
    std::int64_t count = 0;
  };

  void add_values(std::span<const double> values);
  /// After a frame's row. If it is the last of a thumbnail's row, that is complete.
  void end_row(std::int64_t row);

  const FramePicks& picks_;
  std::int64_t colours_;
  std::int64_t rows_;
  std::int64_t columns_;
  std::int64_t sample_step_;
  /// Of the thumbnail's row that is being made.
  std::vector<Cell> cells_;
  /// In single precision, if that holds the type.
  std::vector<cv::Mat> means_;
  std::vector<double> samples_;

  std::span<const std::size_t> frames_;
  DType dtype_ = DType::kUint16;
  /// Elements of the current result so far, and the bytes of the next.
  std::int64_t received_ = 0;
  std::vector<std::byte> pending_;
};

}  // namespace restride::cli
