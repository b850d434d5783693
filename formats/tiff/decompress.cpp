#include "formats/tiff/decompress.h"

#include <libdeflate.h>
#include <zstd.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <new>
#include <vector>

#include "formats/tiff/lzw.h"

namespace restride::tiff {
namespace {

bool decode_packbits(std::span<const std::byte> stream, std::span<std::byte> output) {
  while (!output.empty()) {
    if (stream.size() < 2) return false;
    const auto header = std::to_integer<std::size_t>(stream[0]);
    stream = stream.subspan(1);
    if (header == 128) continue;
    const std::size_t count = std::min(header < 128 ? header + 1 : 257 - header, output.size());
    const std::size_t stored = header < 128 ? count : 1;
    if (stream.size() < stored) return false;
    if (header < 128) {
      std::memcpy(output.data(), stream.data(), count);
    } else {
      std::fill_n(output.begin(), count, stream[0]);
    }
    stream = stream.subspan(stored);
    output = output.subspan(count);
  }
  return true;
}

bool decode_deflate(std::span<const std::byte> stream, std::span<std::byte> output) {
  thread_local const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)>
      inflater(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!inflater) throw std::bad_alloc();
  std::size_t produced = 0;
  const auto inflate = [&](std::span<std::byte> into) {
    std::size_t used = 0;
    return libdeflate_zlib_decompress_ex(inflater.get(), stream.data(), stream.size(), into.data(),
                                         into.size(), &used, &produced);
  };
  libdeflate_result result = inflate(output);
  // libdeflate cannot stop part-way, so a padded strip needs room for its padding.
  const std::size_t most = output.size() + (32 << 20);
  std::vector<std::byte> padded;
  while (result == LIBDEFLATE_INSUFFICIENT_SPACE && padded.size() < most) {
    padded.resize(std::min(4 * std::max(padded.size(), output.size()), most));
    result = inflate(padded);
    std::memcpy(output.data(), padded.data(), output.size());
  }
  return result == LIBDEFLATE_SUCCESS && produced >= output.size();
}

bool decode_zstd(std::span<const std::byte> stream, std::span<std::byte> output) {
  thread_local const std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> context(
      ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  // One call needs no window of its own, but takes no padding.
  const std::size_t produced = ZSTD_decompressDCtx(context.get(), output.data(), output.size(),
                                                   stream.data(), stream.size());
  if (ZSTD_isError(produced) == 0) return produced == output.size();
  ZSTD_DCtx_reset(context.get(), ZSTD_reset_session_only);
  ZSTD_inBuffer in{stream.data(), stream.size(), 0};
  ZSTD_outBuffer out{output.data(), output.size(), 0};
  return ZSTD_isError(ZSTD_decompressStream(context.get(), &out, &in)) == 0 && out.pos == out.size;
}

}  // namespace

Decompressed decompress(Compression compression, std::span<const std::byte> stream,
                        std::span<std::byte> output) {
  const auto verdict = [](bool done) {
    return done ? Decompressed::kDone : Decompressed::kDamaged;
  };
  switch (compression) {
    case Compression::kLzw:
      if (decode_lzw(stream, output)) return Decompressed::kDone;
      // A new-style stream starts with the clear code, high bit first.
      return !stream.empty() && stream[0] == std::byte{0x80} ? Decompressed::kDamaged
                                                             : Decompressed::kLeftToLibtiff;
    case Compression::kPackBits:
      return verdict(decode_packbits(stream, output));
    case Compression::kDeflate:
      return verdict(decode_deflate(stream, output));
    case Compression::kZstd:
      return verdict(decode_zstd(stream, output));
    default:
      return Decompressed::kLeftToLibtiff;
  }
}

}  // namespace restride::tiff
