#include "codec/chunk.h"

#include <algorithm>
#include <cstring>

#include "codec/codec.h"
#include "codec/predictor.h"

namespace restride {

bool decode_chunk(const RowFormat& format, std::span<const std::byte> stored,
                  std::span<std::byte> pixels) {
  const Encoding& encoding = format.encoding;
  if (encoding.codec == Codec::kZeros) {
    std::memset(pixels.data(), 0, pixels.size());
    return true;
  }
  const std::int64_t rows = std::ssize(pixels) / (format.columns * size_of(format.dtype));
  const std::span samples = pixels.first(rows * format.stored_row_bytes());
  if (encoding.codec == Codec::kNone && stored.size() >= samples.size()) {
    std::memmove(samples.data(), stored.data(), samples.size());
  } else if (const Compressor* compressor = compressor_of(encoding.codec);
             compressor == nullptr || !compressor->decompress(stored, samples)) {
    return false;
  }
  // Unlike other packed samples, those of 24 bits follow the byte order, as in libtiff.
  if (!format.packed() || encoding.bits == 24) {
    if (encoding.big_endian && encoding.predictor != 3) swap_bytes(samples, encoding.bits / 8);
    undo_predictor(format, samples);
  }
  if (format.packed()) unpack_samples(format, samples, pixels);
  return true;
}

std::int64_t encoded_bound(const Encoding& encoding, std::int64_t bytes) {
  const Compressor* compressor = compressor_of(encoding.codec);
  return compressor == nullptr ? bytes : compressor->bound(bytes);
}

std::size_t encode_chunk(const RowFormat& format, int level, std::span<const std::byte> pixels,
                         std::span<std::byte> scratch, std::span<std::byte> room) {
  if (format.encoding.predictor == 2) {
    take_differences(format, pixels, scratch.data());
    pixels = scratch.first(pixels.size());
  }
  if (const Compressor* compressor = compressor_of(format.encoding.codec)) {
    return compressor->compress(pixels, room, level);
  }
  std::memcpy(room.data(), pixels.data(), pixels.size());
  return pixels.size();
}

}  // namespace restride
