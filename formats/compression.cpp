#include "formats/compression.h"

#include "base/fail.h"
#include "codec/codec.h"

namespace restride {

ChunkEncoding chosen_encoding(const OutputOptions& options, Codec fallback, DType dtype) {
  ChunkEncoding chosen{.encoding = Encoding::plain(size_of(dtype)),
                       .level = options.compression_level};
  chosen.encoding.codec = options.compression.value_or(fallback);
  const Compressor* compressor = compressor_of(chosen.encoding.codec);
  if (compressor == nullptr || compressor->highest_level == 0) {
    if (chosen.level == 0) return chosen;
    fail(ErrorCode::kInvalidRequest, "--compression-level needs --compression deflate or zstd");
  }
  if (chosen.level < 0 || chosen.level > compressor->highest_level) {
    fail(ErrorCode::kInvalidRequest, "--compression-level of {} goes from 1 to {}",
         compressor->name, compressor->highest_level);
  }
  if (chosen.level == 0) chosen.level = compressor->default_level;
  return chosen;
}

}  // namespace restride
