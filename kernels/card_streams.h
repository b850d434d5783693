#pragma once

// How the card's decoders depend on the number of chunks. It is known before CUDA starts, so that
// `--backend auto` can go by it.

#include <algorithm>
#include <cstdint>

#include "codec/encoding.h"

namespace restride::gpu {

/// The blocks that a card runs at once: enough to keep both copy engines and the kernels busy, and
/// no more than CUDA has queues.
inline constexpr int kLanes = 8;

/// As `Backend::streams_per_block`.
constexpr std::int64_t streams_wanted(Codec codec) {
  // The tiles of a zstd stream end one after another, at about 2.5 GB/s.
  if (codec == Codec::kZstd) return 4;
  // One warp lists an LZ4 stream, which these codecs usually make as long as the chunk.
  if (codec == Codec::kLz4 || codec == Codec::kLz4Blocks) return 64;
  // A Deflate stream has one multiprocessor.
  return codec == Codec::kZlib || codec == Codec::kGzip ? 16 : 1;
}

/// As `Backend::fewest_streams`.
constexpr std::int64_t fewest_streams(Codec codec, std::int64_t window) {
  // Where matches are short, an LZ4 stream makes 17 MB/s.
  if (codec == Codec::kLz4 || codec == Codec::kLz4Blocks) return 24 * window;
  return std::min(streams_wanted(codec), window);
}

}  // namespace restride::gpu
