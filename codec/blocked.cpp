#include "codec/blocked.h"

#include <algorithm>
#include <memory>

#include "codec/shuffle.h"
#include "codec/words.h"

namespace restride {
namespace {

/// Takes the header, and returns the decoded bytes of a block. They are 0 if it is damaged.
std::size_t take_header(std::span<const std::byte>& stream, std::size_t decoded_bytes) {
  constexpr std::size_t kHeaderBytes = 12;
  if (stream.size() < kHeaderBytes || load_big_endian(stream.data(), 8) != decoded_bytes) return 0;
  const std::size_t block_bytes = load_big_endian(&stream[8], 4);
  stream = stream.subspan(kHeaderBytes);
  return block_bytes;
}

/// Takes each block of `output` from the stream, and gives both to `decode`.
bool take_blocks(std::span<const std::byte>& stream, std::size_t block_bytes,
                 std::span<std::byte> output, const auto& decode) {
  while (!output.empty()) {
    if (stream.size() < 4) return false;
    const std::size_t length = load_big_endian(stream.data(), 4);
    const std::span block = output.first(std::min(block_bytes, output.size()));
    if (length > stream.size() - 4 || !decode(stream.subspan(4, length), block)) return false;
    stream = stream.subspan(4 + length);
    output = output.subspan(block.size());
  }
  return true;
}

}  // namespace

bool decode_bitshuffle(std::span<const std::byte> stream, std::int64_t element_size,
                       const Compressor& inner, std::span<std::byte> output) {
  const std::size_t block_bytes = take_header(stream, output.size());
  const std::size_t group_bytes = 8 * element_size;
  if (block_bytes == 0 || block_bytes % group_bytes != 0) return false;
  const auto room =
      std::make_unique_for_overwrite<std::byte[]>(std::min(block_bytes, output.size()));
  const auto decode = [&](std::span<const std::byte> stored, std::span<std::byte> block) {
    const std::span planes(room.get(), block.size());
    if (!decompress_exactly(inner, stored, planes)) return false;
    unshuffle_bits(planes, element_size, block);
    return true;
  };
  // Elements past the last 8 follow as they are.
  const std::size_t rest = output.size() % group_bytes;
  if (!take_blocks(stream, block_bytes, output.first(output.size() - rest), decode) ||
      stream.size() < rest) {
    return false;
  }
  std::ranges::copy(stream.first(rest), output.last(rest).begin());
  return true;
}

bool decode_lz4_blocks(std::span<const std::byte> stream, std::span<std::byte> output) {
  const std::size_t block_bytes = take_header(stream, output.size());
  const auto decode = [](std::span<const std::byte> stored, std::span<std::byte> block) {
    if (stored.size() != block.size()) return kLz4BlockCompressor.decompress(stored, block);
    std::ranges::copy(stored, block.begin());
    return true;
  };
  return block_bytes != 0 && take_blocks(stream, block_bytes, output, decode);
}

}  // namespace restride
