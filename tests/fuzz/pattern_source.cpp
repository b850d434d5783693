#include "tests/fuzz/pattern_source.h"

#include <algorithm>
#include <bit>

#include "base/box.h"
#include "tests/fuzz/require.h"

namespace restride {
namespace {

std::uint64_t bits_of(std::uint64_t value, DType type) {
  if (type == DType::kFloat64) return std::bit_cast<std::uint64_t>(static_cast<double>(value));
  const auto single = std::bit_cast<std::uint32_t>(static_cast<float>(value));
  if (type == DType::kFloat16 && value != 0) return (single >> 13) - ((127 - 15) << 10);
  return type == DType::kFloat32 ? single : value;
}

class PatternSource final : public Source {
 public:
  PatternSource(const SeriesInfo& info, PatternStorage stored)
      : info_(info), size_(size_of(info.dtype)), tiled_(stored.tile_rows > 0) {
    storage_.column_major = stored.column_major;
    storage_.column_axes = info.axes.ends_with('S') && !stored.column_major ? 2 : 1;
    storage_.typical.bits = static_cast<std::uint8_t>(8 * size_);
    std::vector<std::int64_t> shape = info.shape;
    if (stored.column_major) std::reverse(shape.begin(), shape.end());
    columns_ = volume(std::span(shape).last(storage_.column_axes));
    shape.resize(shape.size() - storage_.column_axes);
    rows_ = shape.empty() ? 1 : shape.back();
    if (tiled_) {
      storage_.typical.codec = Codec::kOther;
      storage_.unit_rows = stored.tile_rows;
      storage_.unit_columns =
          stored.tile_columns * (storage_.column_axes == 2 ? info.shape.back() : 1);
      storage_.max_decoded_bytes = storage_.unit_rows * storage_.unit_columns * size_;
    }
  }

  const SeriesInfo& info() const override { return info_; }
  const Storage& storage() const override { return storage_; }

  void list_segments(std::int64_t plane, const Window& window,
                     std::vector<Segment>& segments) const override {
    require(plane >= 0 && plane * rows_ * columns_ < volume(info_.shape) && window.row_step > 0 &&
                window.first_row >= 0 && window.last_row() < rows_ && window.first_column >= 0 &&
                window.first_column + window.columns <= columns_,
            "a window lies inside the stack");
    Segment segment{.rows = tiled_ ? storage_.unit_rows : rows_,
                    .columns = tiled_ ? storage_.unit_columns : columns_,
                    .encoding = storage_.typical,
                    .page = plane};
    if (!tiled_) {
      segment.row_stride = columns_ * size_;
      segment.byte_count = rows_ * segment.row_stride;
      segment.offset = plane * segment.byte_count;
    }
    for (segment.first_row = window.first_row / segment.rows * segment.rows;
         segment.first_row <= window.last_row(); segment.first_row += segment.rows) {
      for (segment.first_column = window.first_column / segment.columns * segment.columns;
           segment.first_column < window.first_column + window.columns;
           segment.first_column += segment.columns) {
        segments.push_back(segment);
      }
    }
  }

  void read(std::int64_t, std::int64_t offset, std::span<std::byte> bytes) const override {
    require(offset >= 0 && offset + std::ssize(bytes) <= volume(info_.shape) * size_,
            "a read lies inside the file");
    fill(offset / size_, bytes);
  }

  void decode(const Segment& tile, std::span<std::byte>, std::span<std::byte> out) const override {
    const std::int64_t row_bytes = tile.columns * size_;
    for (std::int64_t row = 0; row < tile.rows; ++row) {
      fill((tile.page * rows_ + tile.first_row + row) * columns_ + tile.first_column,
           out.subspan(row * row_bytes, row_bytes));
    }
  }

 private:
  void fill(std::int64_t stored, std::span<std::byte> bytes) const {
    for (; !bytes.empty(); bytes = bytes.subspan(size_)) {
      const std::uint64_t bits = bits_of(row_major(stored++) * 37 % 101, info_.dtype);
      std::copy_n(reinterpret_cast<const std::byte*>(&bits), size_, bytes.begin());
    }
  }

  std::int64_t row_major(std::int64_t stored) const {
    if (!storage_.column_major) return stored;
    std::int64_t index = 0;
    for (const std::int64_t extent : info_.shape) {
      index = index * extent + stored % extent;
      stored /= extent;
    }
    return index;
  }

  SeriesInfo info_;
  std::int64_t size_;
  bool tiled_;
  Storage storage_;
  std::int64_t rows_ = 1;
  std::int64_t columns_ = 1;
};

}  // namespace

std::shared_ptr<const Source> make_pattern_source(const SeriesInfo& info, PatternStorage stored) {
  return std::make_shared<PatternSource>(info, stored);
}

}  // namespace restride
