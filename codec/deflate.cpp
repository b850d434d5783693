// Deflate, inside zlib's wrapper or gzip's.

#include <isa-l/igzip_lib.h>
#include <libdeflate.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <new>
#include <vector>

#include "base/fail.h"
#include "codec/codec.h"

namespace restride {
namespace {

/// Zarr's gzip codec has no higher level, though libdeflate has.
constexpr int kHighestDeflateLevel = 9;

libdeflate_decompressor* thread_inflater() {
  thread_local const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)>
      inflater(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!inflater) throw std::bad_alloc();
  return inflater.get();
}

template <auto Inflate>
bool decode_whole_deflate(std::span<const std::byte> stream, std::span<std::byte> output) {
  std::size_t used = 0;
  return Inflate(thread_inflater(), stream.data(), stream.size(), output.data(), output.size(),
                 &used, nullptr) == LIBDEFLATE_SUCCESS;
}

template <auto Inflate>
bool decode_deflate(std::span<const std::byte> stream, std::span<std::byte> output) {
  std::size_t produced = 0;
  const auto inflate = [&](std::span<std::byte> into) {
    std::size_t used = 0;
    return Inflate(thread_inflater(), stream.data(), stream.size(), into.data(), into.size(), &used,
                   &produced);
  };
  libdeflate_result result = inflate(output);
  // libdeflate cannot stop part-way, so a padded strip needs room for its padding.
  const std::size_t most = output.size() + kMostPaddingBytes;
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

/// ISA-L is three to eight times as fast as libdeflate's lowest level.
std::size_t deflate_fast(std::span<const std::byte> input, std::span<std::byte> room,
                         std::uint16_t wrapper) {
  struct State {
    isal_zstream stream;
    std::array<std::uint8_t, ISAL_DEF_LVL1_DEFAULT> tokens;
  };
  thread_local const auto state = std::make_unique<State>();
  isal_zstream& stream = state->stream;
  isal_deflate_stateless_init(&stream);
  stream.level = 1;
  stream.level_buf = state->tokens.data();
  stream.level_buf_size = state->tokens.size();
  stream.gzip_flag = wrapper;
  stream.next_in = reinterpret_cast<std::uint8_t*>(const_cast<std::byte*>(input.data()));
  stream.avail_in = input.size();
  stream.next_out = reinterpret_cast<std::uint8_t*>(room.data());
  stream.avail_out = std::min<std::size_t>(room.size(), UINT32_MAX);
  if (isal_deflate_stateless(&stream) != COMP_OK || stream.total_in != input.size()) {
    fail(ErrorCode::kInternal, "cannot deflate {} bytes", input.size());
  }
  return stream.total_out;
}

template <auto Deflate, std::uint16_t kWrapper>
std::size_t encode_deflate(std::span<const std::byte> input, std::span<std::byte> room,
                           CompressSettings settings) {
  if (settings.level == kFastLevel) return deflate_fast(input, room, kWrapper);
  return Deflate(thread_deflater(settings.level), input.data(), input.size(), room.data(),
                 room.size());
}

std::int64_t deflate_bound(std::int64_t bytes) {
  return static_cast<std::int64_t>(libdeflate_gzip_compress_bound(nullptr, bytes));
}

}  // namespace

constinit const Compressor kZlibCompressor{"deflate",
                                           decode_deflate<libdeflate_zlib_decompress_ex>,
                                           encode_deflate<libdeflate_zlib_compress, IGZIP_ZLIB>,
                                           deflate_bound,
                                           6,
                                           kHighestDeflateLevel,
                                           decode_whole_deflate<libdeflate_zlib_decompress_ex>};
constinit const Compressor kGzipCompressor{"deflate",
                                           decode_deflate<libdeflate_gzip_decompress_ex>,
                                           encode_deflate<libdeflate_gzip_compress, IGZIP_GZIP>,
                                           deflate_bound,
                                           6,
                                           kHighestDeflateLevel,
                                           decode_whole_deflate<libdeflate_gzip_decompress_ex>};

}  // namespace restride
