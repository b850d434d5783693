#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "formats/output_options.h"

namespace restride {

/// Compresses one strip or chunk at a time, from any number of threads.
class Compressor {
 public:
  /// What surrounds a deflate stream.
  enum class Wrapper { kZlib, kGzip };

  /// `fallback` is the format's own codec. Throws kInvalidRequest for a level that the codec lacks.
  Compressor(const OutputOptions& options, Compression fallback, Wrapper wrapper);

  Compression codec() const { return codec_; }
  int level() const { return level_; }

  /// The room that `compress` needs for an input of this size.
  std::int64_t bound(std::int64_t bytes) const;

  /// Returns the start of `room`, or `input` itself when there is no codec.
  std::span<const std::byte> compress(std::span<const std::byte> input,
                                      std::span<std::byte> room) const;

 private:
  Compression codec_;
  Wrapper wrapper_;
  int level_;
};

}  // namespace restride
