#include "tests/fuzz/pattern_source.h"

#include <algorithm>
#include <bit>

#include "base/grid.h"
#include "tests/fuzz/require.h"

namespace restride {
namespace {

std::uint64_t bits_of(std::uint64_t value, DType type) {
  if (type == DType::kFloat64) return std::bit_cast<std::uint64_t>(static_cast<double>(value));
  const auto single = std::bit_cast<std::uint32_t>(static_cast<float>(value));
  if (type == DType::kFloat16 && value != 0) return (single >> 13) - ((127 - 15) << 10);
  return type == DType::kFloat32 ? single : value;
}

class PatternSource final : public Source, public OneFile {
 public:
  PatternSource(const SeriesInfo& info, PatternStorage stored)
      : column_major_(stored.column_major), size_(size_of(info.dtype)) {
    AxisList order = first_axes(info.shape.size());
    if (column_major_) std::reverse(order.begin(), order.end());
    const bool samples = info.axes.ends_with('S') && !column_major_;
    spec_ = ArraySpec::plain(info, order, AxisList{1, samples ? 2U : 1U});
    const Dims shape = Dims::of(spec_.stored_shape);
    chunks_ = tiling(shape, {1, shape[1], shape[2]});
    if (stored.tile_rows == 0) return;
    chunks_.extent = {stored.tile_planes, stored.tile_rows,
                      stored.tile_columns * (samples ? info.shape.back() : 1)};
    spec_.encoding.codec = Codec::kOther;
    spec_.chunk.assign(chunks_.extent.begin(), chunks_.extent.end());
    spec_.max_decoded_bytes = volume(chunks_.extent) * size_;
  }

  const ArraySpec& spec() const override { return spec_; }
  const FileSet& files() const override { return *this; }

  void list_chunks(const Region& region, const Visitor& visit) const override {
    for (std::size_t dimension = 0; dimension < 3; ++dimension) {
      require(region.along(dimension).front() >= 0 &&
                  region.along(dimension).back() < chunks_.shape[dimension],
              "a region lies inside the stack");
    }
    const std::int64_t bytes = spec_.is_plain() ? volume(chunks_.extent) * size_ : 0;
    for_each_cell(region, {0, 0, 0}, chunks_.shape, chunks_.extent, [&](std::int64_t cell) {
      const StoredRange range{cell * bytes, bytes};
      ChunkRun run = plain_chunk({chunks_.box(cell).origin, chunks_.extent}, size_, range);
      run.encoding = spec_.encoding;
      run.id.index = cell;
      visit(run);
    });
  }

  void read_at(std::int64_t offset, std::span<std::byte> bytes) const override {
    require(offset >= 0 && offset + std::ssize(bytes) <= volume(chunks_.shape) * size_,
            "a read lies inside the file");
    fill(offset / size_, bytes);
  }

  void decode(ChunkId chunk, std::span<std::byte>, std::span<std::byte> out) const override {
    const Dims origin = chunks_.box(chunk.index).origin;
    const Dims strides = dense_strides(chunks_.shape, 1);
    const std::int64_t row_bytes = chunks_.extent[2] * size_;
    Dims index(2, 0);
    do {
      fill(dot(origin, strides) + dot(index, strides), out.first(row_bytes));
      out = out.subspan(row_bytes);
    } while (advance(index, {chunks_.extent[0], chunks_.extent[1]}));
  }

 private:
  void fill(std::int64_t stored, std::span<std::byte> bytes) const {
    for (; !bytes.empty(); bytes = bytes.subspan(size_)) {
      const std::uint64_t bits = bits_of(row_major(stored++) * 37 % 101, spec_.info.dtype);
      std::copy_n(reinterpret_cast<const std::byte*>(&bits), size_, bytes.begin());
    }
  }

  std::int64_t row_major(std::int64_t stored) const {
    if (!column_major_) return stored;
    std::int64_t index = 0;
    for (const std::int64_t extent : spec_.info.shape) {
      index = index * extent + stored % extent;
      stored /= extent;
    }
    return index;
  }

  bool column_major_;
  std::int64_t size_;
  ArraySpec spec_;
  Grid chunks_;
};

}  // namespace

std::shared_ptr<const Source> make_pattern_source(const SeriesInfo& info, PatternStorage stored) {
  return std::make_shared<PatternSource>(info, stored);
}

}  // namespace restride
