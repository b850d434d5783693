#pragma once

#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory>
#include <vector>

#include "array/source.h"
#include "base/box.h"
#include "restride/error.h"

namespace restride::test {

/// An IYX stack of uint32 whose every value is its own position, in tiles that must be decoded
/// whole. It counts how often each is.
class CountingSource final : public Source {
 public:
  CountingSource(const Dims& shape, std::int64_t tile_rows, std::int64_t tile_columns)
      : info_{.dtype = DType::kUint32, .shape = {shape.begin(), shape.end()}, .axes = "IYX"},
        storage_{.unit_rows = tile_rows,
                 .unit_columns = tile_columns,
                 .max_decoded_bytes = tile_rows * tile_columns * 4,
                 .typical = {.codec = Codec::kOther, .bits = 32}},
        down_(ceil_div(shape[1], tile_rows)),
        across_(ceil_div(shape[2], tile_columns)),
        decodes_(shape[0] * down_ * across_) {}

  const SeriesInfo& info() const override { return info_; }
  const Storage& storage() const override { return storage_; }
  void read(std::int64_t, std::int64_t, std::span<std::byte>) const override {}

  void list_segments(std::int64_t plane, const Window&, std::vector<Segment>& list) const override {
    for (std::int64_t tile = 0; tile < down_ * across_; ++tile) {
      list.push_back({.first_row = tile / across_ * storage_.unit_rows,
                      .rows = storage_.unit_rows,
                      .first_column = tile % across_ * storage_.unit_columns,
                      .columns = storage_.unit_columns,
                      .encoding = storage_.typical,
                      .page = plane,
                      .index = tile});
    }
  }

  void decode(const Segment& tile, std::span<std::byte>, std::span<std::byte> out) const override {
    if (tile.page >= first_damaged_page) {
      throw Error(ErrorCode::kBadData, "page " + std::to_string(tile.page));
    }
    ++decodes_[tile.page * down_ * across_ + tile.index];
    for (std::int64_t at = 0; at < tile.rows * tile.columns; ++at) {
      const std::uint32_t value = value_at(tile.page, tile.first_row + at / tile.columns,
                                           tile.first_column + at % tile.columns);
      std::memcpy(&out[4 * at], &value, 4);
    }
  }

  std::uint32_t value_at(std::int64_t frame, std::int64_t row, std::int64_t column) const {
    return static_cast<std::uint32_t>((frame * info_.shape[1] + row) * info_.shape[2] + column);
  }
  int most_decodes() const { return *std::max_element(decodes_.begin(), decodes_.end()); }
  std::int64_t tiles_decoded() const {
    return std::ssize(decodes_) - std::count(decodes_.begin(), decodes_.end(), 0);
  }

  std::int64_t first_damaged_page = INT64_MAX;

 private:
  SeriesInfo info_;
  Storage storage_;
  std::int64_t down_;
  std::int64_t across_;
  mutable std::vector<std::atomic<int>> decodes_;
};

inline std::shared_ptr<const Dataset> dataset_of(const std::shared_ptr<const Source>& source) {
  return std::make_shared<Dataset>(
      Dataset{.info = {.series = {source->info()}}, .series = {source}});
}

}  // namespace restride::test
