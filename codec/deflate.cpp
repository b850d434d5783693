// Deflate, inside zlib's wrapper or gzip's.

#include <libdeflate.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <new>
#include <vector>

#include "codec/codec.h"

namespace restride {
namespace {

/// Zarr's gzip codec has no higher level, though libdeflate has.
constexpr int kHighestDeflateLevel = 9;

template <auto Inflate>
bool decode_deflate(std::span<const std::byte> stream, std::span<std::byte> output) {
  thread_local const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)>
      inflater(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!inflater) throw std::bad_alloc();
  std::size_t produced = 0;
  const auto inflate = [&](std::span<std::byte> into) {
    std::size_t used = 0;
    return Inflate(inflater.get(), stream.data(), stream.size(), into.data(), into.size(), &used,
                   &produced);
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

libdeflate_compressor* thread_deflater(int level) {
  using Free = decltype([](libdeflate_compressor* used) { libdeflate_free_compressor(used); });
  thread_local std::array<std::unique_ptr<libdeflate_compressor, Free>, kHighestDeflateLevel + 1>
      by_level;
  auto& deflater = by_level.at(level);
  if (!deflater) deflater.reset(libdeflate_alloc_compressor(level));
  if (!deflater) throw std::bad_alloc();
  return deflater.get();
}

template <auto Deflate>
std::size_t encode_deflate(std::span<const std::byte> input, std::span<std::byte> room, int level) {
  return Deflate(thread_deflater(level), input.data(), input.size(), room.data(), room.size());
}

std::int64_t deflate_bound(std::int64_t bytes) {
  return static_cast<std::int64_t>(libdeflate_gzip_compress_bound(nullptr, bytes));
}

}  // namespace

constinit const Compressor kZlibCompressor{"deflate",
                                           decode_deflate<libdeflate_zlib_decompress_ex>,
                                           encode_deflate<libdeflate_zlib_compress>,
                                           deflate_bound,
                                           6,
                                           kHighestDeflateLevel};
constinit const Compressor kGzipCompressor{"deflate",
                                           decode_deflate<libdeflate_gzip_decompress_ex>,
                                           encode_deflate<libdeflate_gzip_compress>,
                                           deflate_bound,
                                           6,
                                           kHighestDeflateLevel};

}  // namespace restride
