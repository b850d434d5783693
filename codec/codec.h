#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "codec/encoding.h"

namespace restride {

/// One compression method, both ways. Its functions are thread-safe.
struct Compressor {
  std::string_view name;
  /// Fills `output`, or returns false for a stream that is damaged or too short. Whatever follows
  /// is ignored, since writers may pad the last strip.
  bool (*decompress)(std::span<const std::byte> stream, std::span<std::byte> output) = nullptr;
  /// Returns the stream's length. Null for a method that is only read.
  std::size_t (*compress)(std::span<const std::byte> input, std::span<std::byte> room,
                          int level) = nullptr;
  /// The room that `compress` needs.
  std::int64_t (*bound)(std::int64_t bytes) = nullptr;
  /// Both are 0 for a method without levels.
  int default_level = 0;
  int highest_level = 0;
};

// Each has its own file.
extern const Compressor kLzwCompressor;
extern const Compressor kPackBitsCompressor;
extern const Compressor kZlibCompressor;
extern const Compressor kGzipCompressor;
extern const Compressor kZstdCompressor;

/// Null for a codec that compresses nothing, or that only a source knows.
const Compressor* compressor_of(Codec codec);

}  // namespace restride
