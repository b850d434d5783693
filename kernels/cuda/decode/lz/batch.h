#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "codec/encoding.h"
#include "kernels/cuda/decode/lz/launch.h"

namespace restride::gpu::lz {

/// What the host reads from the headers, for the kernels.
struct Batch {
  std::vector<Stream> streams;
  std::vector<Block> blocks;
  std::vector<Shuffle> shuffles;
  /// The room that they need.
  std::int64_t literals = 0;
  std::int64_t sequences = 0;
  std::int64_t plane_bytes = 0;
  /// The budget does not count these lists, so the host decodes chunks of countless tiny blocks.
  std::int64_t most_blocks = 16384;

  void allow_chunk(std::int64_t decoded_bytes) { most_blocks += decoded_bytes / 1024 + 2; }
  bool is_overfull() const { return std::ssize(blocks) > most_blocks; }

  /// Adds the stream, with the blocks that have come since the one before it.
  void end_stream(Stream stream) {
    stream.first_block =
        streams.empty() ? 0 : streams.back().first_block + streams.back().block_count;
    stream.block_count = static_cast<std::uint32_t>(blocks.size()) - stream.first_block;
    streams.push_back(stream);
  }

  Block new_block() const {
    return {.first_literal = literals,
            .first_sequence = sequences,
            .stream = static_cast<std::uint32_t>(streams.size())};
  }
};

/// In pieces that need not wait for each other.
void add_raw(Batch& batch, const Stream& whole);
void add_lz4(Batch& batch, Stream stream);
/// Returns where the streams go that give these shuffled bytes of the output.
Stream add_shuffle(Batch& batch, std::int64_t output_offset, std::int64_t bytes,
                   std::int64_t element_size, bool of_bits);

// Each takes a stream with its offsets and sizes, and its stored bytes. It returns false unless the
// host's library would find the headers sound too.

bool add_zstd_frame(Batch& batch, Stream stream, std::span<const std::byte> stored);
bool add_blosc_frame(Batch& batch, Stream frame, std::span<const std::byte> stored);
bool add_sized_lz4(Batch& batch, Stream stream, std::span<const std::byte> stored);
/// For kLz4Blocks and the two kinds of bitshuffle.
bool add_filter_blocks(Codec codec, std::int64_t element_size, Batch& batch, const Stream& chunk,
                       std::span<const std::byte> stored);

}  // namespace restride::gpu::lz
