#include "formats/zarr/writer.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "array/npy_header.h"
#include "base/fail.h"
#include "base/text.h"
#include "formats/compressor.h"
#include "formats/json_metadata.h"
#include "formats/staged_output.h"
#include "formats/tiling.h"
#include "formats/zarr/shard_files.h"

namespace restride {
namespace {

Compressor zarr_compressor(const OutputOptions& options) {
  if (options.compression == Compression::kLzw) {
    fail(ErrorCode::kInvalidRequest, "Zarr has no LZW: use --compression zstd, deflate or none");
  }
  return {options, Compression::kZstd, Compressor::Wrapper::kGzip};
}

bool is_all_zero(std::span<const std::byte> bytes) {
  return bytes[0] == std::byte{0} &&
         std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0;
}

void check_ome_axes(const ArrayInfo& array) {
  const auto refuse = [&](std::string_view advice) {
    fail(ErrorCode::kInvalidRequest, "OME-Zarr cannot hold {}: {}, or write plain .zarr",
         format_axes(array.axes, array.shape), advice);
  };
  std::string time;
  std::string other;
  std::string space;
  for (const char axis : array.axes) {
    const bool is_space = axis == 'Z' || axis == 'Y' || axis == 'X';
    (axis == 'T' ? time : is_space ? space : other) += axis;
  }
  if (space.size() < 2) refuse("it needs two or three of the axes Z, Y and X; keep them");
  if (other.size() > 1) {
    refuse(fmt::format(
        "it has one axis besides T, Z, Y and X, not the {} of {}; name the frames' axes as in "
        "--axes T,Z=5,C=2, drop one as in --select {}=0",
        other.size(), other, other.back()));
  }
  if (const std::string order = time + other + space; order != array.axes) {
    refuse(fmt::format("its axes go time, channel, space; use --order {} or no --order", order));
  }
}

class ZarrSink final : public Sink {
 public:
  ZarrSink(const OutputOptions& options, bool is_ome)
      : options_(options), compressor_(zarr_compressor(options)), is_ome_(is_ome) {}

  SinkNeeds begin(const ResultInfo& result) override {
    const ArrayInfo& array = result.arrays.at(0);
    if (is_ome_) check_ome_axes(array);
    const ZarrChunking chunking = choose_chunking(array, options_);
    chunk_ = chunking.chunk;
    element_size_ = size_of(array.dtype);
    chunk_bytes_ = volume(chunk_) * element_size_;
    scratch_bytes_ = chunk_bytes_ + compressor_.bound(chunk_bytes_);

    std::string folder = output_.emplace(options_, StagedOutput::Kind::kFolder).path();
    if (is_ome_) {
      write_metadata(folder, ome_group_json(array, "0"));
      folder += "/0";
    }
    write_metadata(folder, zarr_array_json(array, chunk_, chunking.shard(), compressor_, is_ome_));
    shards_.emplace(folder, options_.path, Dims::of(array.shape), chunking);
    return {
        .order = SinkNeeds::Order::kConcurrent, .unit = chunk_, .scratch_bytes = scratch_bytes_};
  }

  void write(const Block& block) override {
    const auto buffer = std::make_unique_for_overwrite<std::byte[]>(scratch_bytes_);
    const std::span scratch(buffer.get(), scratch_bytes_);
    ShardFiles::Writer writer(*shards_);
    const Grid chunks = tiling(block.box.extent, chunk_);
    for (std::int64_t index = 0; index < chunks.size(); ++index) {
      Box box = chunks.box(index);
      const std::span elements = whole_chunk(block, box, scratch.first(chunk_bytes_));
      for (std::size_t axis = 0; axis < chunk_.size(); ++axis) {
        box.origin[axis] += block.box.origin[axis];
      }
      writer.put(box.origin, is_all_zero(elements)
                                 ? elements.first(0)
                                 : compressor_.compress(elements, scratch.subspan(chunk_bytes_)));
    }
    writer.close();
  }

  void finish(const Summary&) override { output_->commit(); }

 private:
  void write_metadata(const std::string& folder, const std::string& json) const {
    Descriptor file = open_in_store(folder + "/zarr.json", options_.path);
    file.write_at(0, bytes_of(json));
    close_written(file);
  }

  /// A box of the block at a chunk's full size, in place if it already lies so.
  std::span<const std::byte> whole_chunk(const Block& block, const Box& box,
                                         std::span<std::byte> room) const {
    const Dims& shape = block.box.extent;
    if (box.extent != chunk_) {
      std::ranges::fill(room, std::byte{0});
    } else if (run_length(chunk_, shape) == volume(chunk_)) {
      return block.bytes.subspan(dot(box.origin, dense_strides(shape, element_size_)), room.size());
    }
    copy_box(box, element_size_, block.bytes.data(), shape, room.data(), chunk_);
    return room;
  }

  OutputOptions options_;
  Compressor compressor_;
  bool is_ome_;
  Dims chunk_;
  std::int64_t element_size_ = 0;
  std::int64_t chunk_bytes_ = 0;
  std::int64_t scratch_bytes_ = 0;
  std::optional<StagedOutput> output_;
  std::optional<ShardFiles> shards_;
};

}  // namespace

std::unique_ptr<Sink> make_zarr_sink(const OutputOptions& options) {
  return std::make_unique<ZarrSink>(options, false);
}

std::unique_ptr<Sink> make_ome_zarr_sink(const OutputOptions& options) {
  return std::make_unique<ZarrSink>(options, true);
}

void check_zarr_options(const OutputOptions& options) { zarr_compressor(options); }

void check_zarr_array(const OutputOptions& options, const ArrayInfo& array) {
  choose_chunking(array, options);
}

void check_ome_zarr_array(const OutputOptions& options, const ArrayInfo& array) {
  check_ome_axes(array);
  check_zarr_array(options, array);
}

}  // namespace restride
