#pragma once

#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory>
#include <vector>

#include "array/dataset.h"
#include "base/grid.h"
#include "codec/chunk.h"
#include "restride/error.h"

namespace restride::test {

/// An IYX stack of uint32 whose every value is its own position, in chunks that must be decoded
/// whole. It counts how often the host decodes each.
class CountingSource final : public Source, public OneFile {
 public:
  /// With Codec::kOther, the chunks have no stored bytes.
  CountingSource(const Dims& shape, const Dims& chunk, Codec codec = Codec::kOther)
      : spec_(ArraySpec::plain(
            {.dtype = DType::kUint32, .shape = {shape.begin(), shape.end()}, .axes = "IYX"})),
        chunks_(tiling(shape, chunk)),
        ranges_(chunks_.size()),
        decodes_(chunks_.size()) {
    spec_.chunk.assign(chunk.begin(), chunk.end());
    spec_.encoding.codec = codec;
    spec_.max_decoded_bytes = 4 * volume(chunk);
    if (codec != Codec::kOther) store_chunks();
  }

  const ArraySpec& spec() const override { return spec_; }
  const FileSet& files() const override { return *this; }

  void read_at(std::int64_t offset, std::span<std::byte> bytes) const override {
    ++reads;
    std::copy_n(&stored_[offset], bytes.size(), bytes.begin());
  }

  void list_chunks(const Region& region, const Visitor& visit) const override {
    for_each_cell(region, {0, 0, 0}, chunks_.shape, chunks_.extent, [&](std::int64_t cell) {
      visit({.box = {chunks_.box(cell).origin, chunks_.extent},
             .ranges = {&ranges_[cell], 1},
             .encoding = spec_.encoding,
             .id = {.index = cell}});
    });
  }

  void decode(ChunkId chunk, std::span<std::byte> stored, std::span<std::byte> out) const override {
    const std::int64_t frame = chunks_.box(chunk.index).origin[0];
    ++decodes_[chunk.index];
    if (spec_.encoding.codec == Codec::kOther) draw(chunk.index, out);
    if (frame >= first_damaged_page || (!stored.empty() && !decode_chunk(rows(), stored, out))) {
      throw Error(ErrorCode::kBadData, "page " + std::to_string(frame));
    }
  }

  std::uint32_t value_at(std::int64_t frame, std::int64_t row, std::int64_t column) const {
    return static_cast<std::uint32_t>((frame * chunks_.shape[1] + row) * chunks_.shape[2] + column);
  }
  int most_decodes() const { return *std::max_element(decodes_.begin(), decodes_.end()); }
  std::int64_t tiles_decoded() const {
    return std::ssize(decodes_) - std::count(decodes_.begin(), decodes_.end(), 0);
  }
  /// For planning only.
  void claim_codec(Codec codec) { spec_.encoding.codec = codec; }
  void cut_short(std::int64_t chunk) { ranges_[chunk].byte_count /= 2; }

  std::int64_t first_damaged_page = INT64_MAX;
  mutable std::atomic<std::int64_t> reads = 0;

 private:
  RowFormat rows() const { return {spec_.encoding, DType::kUint32, chunks_.extent[2]}; }

  void draw(std::int64_t cell, std::span<std::byte> out) const {
    const Dims origin = chunks_.box(cell).origin;
    Dims index(3, 0);
    std::byte* to = out.data();
    do {
      const std::uint32_t value =
          value_at(origin[0] + index[0], origin[1] + index[1], origin[2] + index[2]);
      to = std::copy_n(reinterpret_cast<const std::byte*>(&value), 4, to);
    } while (advance(index, chunks_.extent));
  }

  void store_chunks() {
    std::vector<std::byte> pixels(spec_.max_decoded_bytes);
    std::vector<std::byte> room(encoded_bound(spec_.encoding, spec_.max_decoded_bytes));
    for (std::int64_t cell = 0; cell < chunks_.size(); ++cell) {
      draw(cell, pixels);
      const auto size = static_cast<std::int64_t>(encode_chunk(rows(), 1, pixels, {}, room));
      ranges_[cell] = {std::ssize(stored_), size};
      stored_.insert(stored_.end(), room.begin(), room.begin() + size);
      spec_.max_stored_bytes = std::max(spec_.max_stored_bytes, size);
    }
  }

  ArraySpec spec_;
  Grid chunks_;
  std::vector<StoredRange> ranges_;
  std::vector<std::byte> stored_;
  mutable std::vector<std::atomic<int>> decodes_;
};

inline std::shared_ptr<const Dataset> dataset_of(const std::shared_ptr<const Source>& source) {
  return std::make_shared<Dataset>(
      Dataset{.info = {.series = {source->info()}}, .series = {source}});
}

}  // namespace restride::test
