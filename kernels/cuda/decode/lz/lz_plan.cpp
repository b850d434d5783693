#include "kernels/cuda/decode/lz/lz_plan.h"

#include <algorithm>

#include "base/box.h"
#include "kernels/cuda/decode/lz/batch.h"

namespace restride::gpu {
namespace lz {
namespace {

/// Thread blocks that a large card runs at once. More would leave some streams to start late.
constexpr std::int64_t kResidentWorkers = 256;
/// More tiles of one stream would only wait for their turn.
constexpr std::int64_t kMostStreamWorkers = 6;
constexpr std::int64_t kShuffleWorkerBytes = 16 << 10;

/// Hands out parts of a buffer, aligned to 16 bytes.
class Layout {
 public:
  template <typename T>
  std::int64_t add(std::int64_t count) {
    const std::int64_t offset = bytes_;
    bytes_ += round_up(count * std::int64_t{sizeof(T)}, 16);
    return offset;
  }
  std::int64_t bytes() const { return bytes_; }

 private:
  std::int64_t bytes_ = 0;
};

class LzPlan final : public StreamPlan {
 public:
  LzPlan(Codec codec, std::int64_t element_size) : codec_(codec), element_size_(element_size) {}

  bool add(const StreamJob& job, std::span<const std::byte> stored) override {
    const Stream stream{job.input_offset, job.output_offset, job.byte_count, job.decoded_bytes};
    batch_.allow_chunk(job.decoded_bytes);
    switch (codec_) {
      case Codec::kZstd:
        return add_zstd_frame(batch_, stream, stored);
      case Codec::kBlosc:
      case Codec::kBloscLz4:
        return add_blosc_frame(batch_, stream, stored);
      case Codec::kLz4:
        return add_sized_lz4(batch_, stream, stored);
      case Codec::kLz4Blocks:
      case Codec::kBitshuffleLz4:
      case Codec::kBitshuffleZstd:
        return add_filter_blocks(codec_, element_size_, batch_, stream, stored);
      default:
        return false;
    }
  }

  std::span<const std::byte> table() override {
    streams_ = append(batch_.streams);
    blocks_ = append(batch_.blocks);
    shuffles_ = append(batch_.shuffles);
    listings_ = workspace_.add<Listing>(std::ssize(batch_.blocks));
    queues_ = workspace_.add<TileQueue>(std::ssize(batch_.streams));
    sequences_ = workspace_.add<std::uint64_t>(batch_.sequences);
    // A tile's spare threads read its block's first literal, whether or not there is one.
    literals_ = workspace_.add<std::uint8_t>(batch_.literals + 1);
    planes_ = workspace_.add<std::uint8_t>(batch_.plane_bytes);

    for (const Stream& stream : batch_.streams) {
      has_lz4_ = has_lz4_ || stream.is_lz4;
      has_checksums_ = has_checksums_ || stream.has_checksum;
      longest_stream_ = std::max<std::int64_t>(longest_stream_, stream.decoded_bytes);
    }
    for (const Block& block : batch_.blocks) {
      has_trees_ = has_trees_ || block.tree.end > 0;
      has_codes_ = has_codes_ || block.sequence_count > 0;
    }
    return table_;
  }

  std::int64_t workspace_bytes() const override { return workspace_.bytes(); }

  void launch(const StreamBuffers& buffers, cudaStream_t stream) const override {
    const auto count = [](const auto& list) { return static_cast<std::uint32_t>(list.size()); };
    const Arguments arguments{
        .streams = reinterpret_cast<const Stream*>(buffers.table + streams_),
        .blocks = reinterpret_cast<const Block*>(buffers.table + blocks_),
        .shuffles = reinterpret_cast<const Shuffle*>(buffers.table + shuffles_),
        .stream_count = count(batch_.streams),
        .block_count = count(batch_.blocks),
        .shuffle_count = count(batch_.shuffles),
        .stream_workers = stream_workers(),
        .shuffle_workers = shuffle_workers(),
        .input = buffers.input,
        .listings = reinterpret_cast<Listing*>(buffers.workspace + listings_),
        .queues = reinterpret_cast<TileQueue*>(buffers.workspace + queues_),
        .literals = reinterpret_cast<std::uint8_t*>(buffers.workspace + literals_),
        .sequences = reinterpret_cast<std::uint64_t*>(buffers.workspace + sequences_),
        .planes = reinterpret_cast<std::uint8_t*>(buffers.workspace + planes_),
        .output = buffers.output,
        .failed = buffers.failed};
    if (has_trees_) launch_literals(arguments, stream);
    if (has_codes_) launch_codes(arguments, stream);
    launch_sequences(arguments, stream);
    if (has_lz4_) launch_lz4(arguments, stream);
    launch_copies(arguments, stream);
    if (has_checksums_) launch_checksums(arguments, stream);
    if (!batch_.shuffles.empty()) launch_unshuffle(arguments, stream);
  }

 private:
  template <typename T>
  std::int64_t append(const std::vector<T>& records) {
    const std::int64_t offset = std::ssize(table_);
    const auto bytes = std::as_bytes(std::span(records));
    table_.insert(table_.end(), bytes.begin(), bytes.end());
    return offset;
  }

  std::uint32_t stream_workers() const {
    return std::min({std::max<std::int64_t>(kResidentWorkers / std::ssize(batch_.streams), 1),
                     ceil_div(longest_stream_, kTileBytes), kMostStreamWorkers});
  }

  std::uint32_t shuffle_workers() const {
    if (batch_.shuffles.empty()) return 0;
    return ceil_div(batch_.plane_bytes, kShuffleWorkerBytes * std::ssize(batch_.shuffles));
  }

  Codec codec_;
  std::int64_t element_size_;
  Batch batch_;
  std::vector<std::byte> table_;
  Layout workspace_;
  /// Offsets in the table.
  std::int64_t streams_ = 0;
  std::int64_t blocks_ = 0;
  std::int64_t shuffles_ = 0;
  /// Offsets in the workspace.
  std::int64_t listings_ = 0;
  std::int64_t queues_ = 0;
  std::int64_t sequences_ = 0;
  std::int64_t literals_ = 0;
  std::int64_t planes_ = 0;

  std::int64_t longest_stream_ = 0;
  bool has_trees_ = false;
  bool has_codes_ = false;
  bool has_lz4_ = false;
  bool has_checksums_ = false;
};

}  // namespace
}  // namespace lz

std::unique_ptr<StreamPlan> plan_lz(Codec codec, std::int64_t element_size) {
  return std::make_unique<lz::LzPlan>(codec, element_size);
}

}  // namespace restride::gpu
