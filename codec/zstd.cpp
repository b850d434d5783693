#include <zstd.h>

#include <array>
#include <memory>
#include <new>

#include "base/fail.h"
#include "codec/codec.h"

namespace restride {
namespace {

ZSTD_DCtx* thread_unzstd() {
  thread_local const std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> context(
      ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  return context.get();
}

/// One call needs no window of its own, but takes no padding.
bool decode_whole_zstd(std::span<const std::byte> stream, std::span<std::byte> output) {
  return ZSTD_decompressDCtx(thread_unzstd(), output.data(), output.size(), stream.data(),
                             stream.size()) == output.size();
}

bool decode_zstd(std::span<const std::byte> stream, std::span<std::byte> output) {
  if (decode_whole_zstd(stream, output)) return true;
  ZSTD_DCtx* const context = thread_unzstd();
  ZSTD_DCtx_reset(context, ZSTD_reset_session_only);
  ZSTD_inBuffer in{stream.data(), stream.size(), 0};
  ZSTD_outBuffer out{output.data(), output.size(), 0};
  std::size_t status = ZSTD_decompressStream(context, &out, &in);
  if (out.pos < out.size) return false;
  // Damage can lengthen a frame just as padding does. Only its end, with any checksum, tells which.
  std::array<std::byte, 16 << 10> padding;
  for (std::size_t dropped = 0; status != 0; dropped += out.pos) {
    if (ZSTD_isError(status) != 0 || out.pos < out.size || dropped > kMostPaddingBytes)
      return false;
    out = {padding.data(), padding.size(), 0};
    status = ZSTD_decompressStream(context, &out, &in);
  }
  return true;
}

std::size_t encode_zstd(std::span<const std::byte> input, std::span<std::byte> room,
                        CompressSettings settings) {
  thread_local const std::unique_ptr<ZSTD_CCtx, std::size_t (*)(ZSTD_CCtx*)> context(
      ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (!context) throw std::bad_alloc();
  // The negative levels leave out the entropy coding. Level 1 skips through noise as fast.
  const int level = settings.level == kFastLevel ? 1 : settings.level;
  const std::size_t size =
      ZSTD_compressCCtx(context.get(), room.data(), room.size(), input.data(), input.size(), level);
  if (ZSTD_isError(size) != 0) fail(ErrorCode::kInternal, "zstd: {}", ZSTD_getErrorName(size));
  return size;
}

std::int64_t zstd_bound(std::int64_t bytes) {
  return static_cast<std::int64_t>(ZSTD_compressBound(bytes));
}

}  // namespace

constinit const Compressor kZstdCompressor{"zstd", decode_zstd, encode_zstd,      zstd_bound,
                                           3,      22,          decode_whole_zstd};

}  // namespace restride
