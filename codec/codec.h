#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "codec/encoding.h"

namespace restride {

struct CompressSettings {
  /// From 1 to the method's highest, or kFastLevel.
  int level = 0;
  std::int64_t element_size = 1;
};

/// One compression method, both ways. Its functions are thread-safe, and safe on any stream.
struct Compressor {
  std::string_view name;
  /// Fills `output`, or returns false for a stream that is damaged or too short. TIFF's methods
  /// ignore whatever follows, since writers may pad the last strip.
  bool (*decompress)(std::span<const std::byte> stream, std::span<std::byte> output) = nullptr;
  /// Returns the stream's length. Null for a method that is only read.
  std::size_t (*compress)(std::span<const std::byte> input, std::span<std::byte> room,
                          CompressSettings settings) = nullptr;
  /// The room that `compress` needs.
  std::int64_t (*bound)(std::int64_t bytes) = nullptr;
  /// Both are 0 for a method without levels.
  int default_level = 0;
  int highest_level = 0;
  /// Null where `decompress` already refuses a stream that holds more than `output`.
  bool (*decompress_no_more)(std::span<const std::byte> stream,
                             std::span<std::byte> output) = nullptr;
};

/// What a Deflate or zstd strip may hold beyond its rows.
inline constexpr std::size_t kMostPaddingBytes = 32 << 20;

/// For formats in which a longer stream is the sign of a wrong shape or type.
inline bool decompress_exactly(const Compressor& method, std::span<const std::byte> stream,
                               std::span<std::byte> output) {
  return (method.decompress_no_more != nullptr ? method.decompress_no_more : method.decompress)(
      stream, output);
}

// Each has its own file.
extern const Compressor kLzwCompressor;
extern const Compressor kPackBitsCompressor;
extern const Compressor kZlibCompressor;
extern const Compressor kGzipCompressor;
extern const Compressor kZstdCompressor;
/// Both read any Blosc frame, whose header gives its shuffle and its inner codec.
extern const Compressor kBloscCompressor;
extern const Compressor kBloscLz4Compressor;
/// As numcodecs writes it: the decoded size in 4 bytes, and one block.
extern const Compressor kLz4Compressor;
extern const Compressor kLz4BlockCompressor;
extern const Compressor kLzfCompressor;

/// What kFastLevel stands for in kBloscLz4Compressor.
inline constexpr int kFastBloscLz4Level = 5;

/// Null for a codec that compresses nothing, or that only a source knows.
const Compressor* compressor_of(Codec codec);

}  // namespace restride
