#include "formats/zarr/writer.h"

#include <optional>

#include "array/npy_header.h"
#include "base/fail.h"
#include "base/text.h"
#include "formats/compression.h"
#include "formats/json_metadata.h"
#include "formats/zarr/shard_files.h"
#include "store/staged_output.h"

namespace restride {
namespace {

ChunkEncoding zarr_encoding(const OutputOptions& options, DType dtype) {
  if (options.compression == Codec::kLzw) {
    fail(ErrorCode::kInvalidRequest, "Zarr has no LZW: use --compression zstd, deflate or none");
  }
  ChunkEncoding stored = chosen_encoding(options, Codec::kZstd, dtype);
  if (stored.encoding.codec == Codec::kZlib) stored.encoding.codec = Codec::kGzip;
  stored.pads_edges = stored.skips_zeros = true;
  return stored;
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

class ZarrWriter final : public Sink {
 public:
  ZarrWriter(const OutputOptions& options, bool is_ome) : options_(options), is_ome_(is_ome) {
    zarr_encoding(options, DType::kUint8);
  }

  SinkNeeds needs(const ResultInfo& result, std::size_t index) const override {
    const ArrayInfo& array = result.arrays.at(index);
    if (is_ome_) check_ome_axes(array);
    return {.order = SinkNeeds::Order::kConcurrent,
            .unit = choose_chunking(array, options_).chunk,
            .encoding = zarr_encoding(options_, array.dtype)};
  }

  void begin(const ResultInfo& result) override {
    const ArrayInfo& array = result.arrays.at(0);
    const ZarrChunking chunking = choose_chunking(array, options_);
    chunk_ = chunking.chunk;
    std::string folder = output_.emplace(options_, StagedOutput::Kind::kFolder).path();
    if (is_ome_) {
      write_metadata(folder, ome_group_json(array, "0"));
      folder += "/0";
    }
    write_metadata(folder, zarr_array_json(array, chunk_, chunking.shard(),
                                           zarr_encoding(options_, array.dtype), is_ome_));
    shards_.emplace(folder, options_.path, Dims::of(array.shape), chunking);
  }

  void write(const Block& block) override {
    ShardFiles::Writer writer(*shards_);
    for_each_chunk(block, chunk_, [&](const Dims& origin, std::span<const std::byte> stored) {
      writer.put(origin, stored);
    });
    writer.close();
  }

  void finish(const Summary&) override { output_->commit(); }

 private:
  void write_metadata(const std::string& folder, const std::string& json) const {
    Descriptor file = open_in_store(folder + "/zarr.json", options_.path);
    file.write_at(0, bytes_of(json));
    close_written(file);
  }

  OutputOptions options_;
  bool is_ome_;
  Dims chunk_;
  std::optional<StagedOutput> output_;
  std::optional<ShardFiles> shards_;
};

}  // namespace

std::unique_ptr<Sink> make_zarr_writer(const OutputOptions& options) {
  return std::make_unique<ZarrWriter>(options, false);
}

std::unique_ptr<Sink> make_ome_zarr_writer(const OutputOptions& options) {
  return std::make_unique<ZarrWriter>(options, true);
}

}  // namespace restride
