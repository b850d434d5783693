// Finds the streams in Zarr's LZ4 chunks, and in those of HDF5's LZ4 and bitshuffle filters.

#include <algorithm>

#include "codec/words.h"
#include "kernels/cuda/decode/lz/batch.h"

namespace restride::gpu::lz {
namespace {

constexpr std::int64_t kSizeBytes = 4;
constexpr std::int64_t kFilterHeaderBytes = 12;

}  // namespace

bool add_sized_lz4(Batch& batch, Stream stream, std::span<const std::byte> stored) {
  if (std::ssize(stored) <= kSizeBytes ||
      load_word<std::uint32_t>(stored.data(), 0) != stream.decoded_bytes) {
    return false;
  }
  stream.input_offset += kSizeBytes;
  stream.stored_bytes -= kSizeBytes;
  add_lz4(batch, stream);
  return true;
}

bool add_filter_blocks(Codec codec, std::int64_t element_size, Batch& batch, const Stream& chunk,
                       std::span<const std::byte> stored) {
  if (std::ssize(stored) < kFilterHeaderBytes ||
      load_big_endian(stored.data(), 8) != chunk.decoded_bytes) {
    return false;
  }
  const bool shuffles = codec != Codec::kLz4Blocks;
  const std::int64_t group_bytes = shuffles ? 8 * element_size : 1;
  const auto block_bytes = static_cast<std::int64_t>(load_big_endian(&stored[8], 4));
  // Elements past the last 8 follow as they are.
  const std::uint32_t rest = chunk.decoded_bytes % group_bytes;
  const std::int64_t in_blocks = chunk.decoded_bytes - rest;
  if (block_bytes == 0 || block_bytes % group_bytes != 0) return false;
  std::int64_t at = kFilterHeaderBytes;
  for (std::int64_t start = 0; start < in_blocks; start += block_bytes) {
    if (at + kSizeBytes > std::ssize(stored) || batch.is_overfull()) return false;
    const auto length = static_cast<std::int64_t>(load_big_endian(&stored[at], kSizeBytes));
    at += kSizeBytes;
    if (length == 0 || at + length > std::ssize(stored)) return false;
    const std::int64_t bytes = std::min(block_bytes, in_blocks - start);
    const std::int64_t output_offset = chunk.output_offset + start;
    Stream stream = shuffles ? add_shuffle(batch, output_offset, bytes, element_size, true)
                             : Stream{.output_offset = output_offset};
    stream.input_offset = chunk.input_offset + at;
    stream.stored_bytes = length;
    stream.decoded_bytes = bytes;
    if (codec == Codec::kBitshuffleZstd) {
      if (!add_zstd_frame(batch, stream, stored.subspan(at, length))) return false;
    } else if (!shuffles && length == bytes) {
      add_raw(batch, stream);
    } else {
      add_lz4(batch, stream);
    }
    at += length;
  }
  if (at + rest > std::ssize(stored)) return false;
  add_raw(batch, {chunk.input_offset + at, chunk.output_offset + in_blocks, rest, rest});
  return true;
}

}  // namespace restride::gpu::lz
