#include "formats/compressor.h"

#include <libdeflate.h>
#include <zstd.h>

#include <array>
#include <memory>
#include <new>

#include "base/fail.h"
#include "formats/lzw_encoder.h"

namespace restride {
namespace {

/// Zarr's gzip codec has no higher level, though libdeflate has.
constexpr int kHighestDeflateLevel = 9;

template <auto Free>
struct Freeing {
  void operator()(auto* context) const { Free(context); }
};

libdeflate_compressor* thread_deflater(int level) {
  using Deflater = std::unique_ptr<libdeflate_compressor, Freeing<libdeflate_free_compressor>>;
  thread_local std::array<Deflater, kHighestDeflateLevel + 1> by_level;
  Deflater& deflater = by_level.at(level);
  if (!deflater) deflater.reset(libdeflate_alloc_compressor(level));
  if (!deflater) throw std::bad_alloc();
  return deflater.get();
}

std::size_t encode_zstd(std::span<const std::byte> input, std::span<std::byte> room, int level) {
  thread_local const std::unique_ptr<ZSTD_CCtx, Freeing<ZSTD_freeCCtx>> context(ZSTD_createCCtx());
  if (!context) throw std::bad_alloc();
  const std::size_t size =
      ZSTD_compressCCtx(context.get(), room.data(), room.size(), input.data(), input.size(), level);
  if (ZSTD_isError(size) != 0) fail(ErrorCode::kInternal, "zstd: {}", ZSTD_getErrorName(size));
  return size;
}

}  // namespace

Compressor::Compressor(const OutputOptions& options, Compression fallback, Wrapper wrapper)
    : codec_(options.compression == Compression::kDefault ? fallback : options.compression),
      wrapper_(wrapper),
      level_(options.compression_level) {
  const bool is_zstd = codec_ == Compression::kZstd;
  if (level_ != 0 && !is_zstd && codec_ != Compression::kDeflate) {
    fail(ErrorCode::kInvalidRequest, "--compression-level needs --compression deflate or zstd");
  }
  const int highest = is_zstd ? ZSTD_maxCLevel() : kHighestDeflateLevel;
  if (level_ < 0 || level_ > highest) {
    fail(ErrorCode::kInvalidRequest, "--compression-level of {} goes from 1 to {}",
         is_zstd ? "zstd" : "deflate", highest);
  }
  if (level_ == 0) level_ = is_zstd ? 3 : 6;
}

std::int64_t Compressor::bound(std::int64_t bytes) const {
  switch (codec_) {
    case Compression::kLzw:
      return lzw_bound(bytes);
    case Compression::kDeflate:
      return static_cast<std::int64_t>(libdeflate_gzip_compress_bound(nullptr, bytes));
    case Compression::kZstd:
      return static_cast<std::int64_t>(ZSTD_compressBound(bytes));
    default:
      return 0;
  }
}

std::span<const std::byte> Compressor::compress(std::span<const std::byte> input,
                                                std::span<std::byte> room) const {
  switch (codec_) {
    case Compression::kLzw:
      return room.first(encode_lzw(input, room.data()));
    case Compression::kDeflate: {
      const auto encode =
          wrapper_ == Wrapper::kGzip ? libdeflate_gzip_compress : libdeflate_zlib_compress;
      return room.first(
          encode(thread_deflater(level_), input.data(), input.size(), room.data(), room.size()));
    }
    case Compression::kZstd:
      return room.first(encode_zstd(input, room, level_));
    default:
      return input;
  }
}

}  // namespace restride
