#include <algorithm>
#include <cstring>

#include "codec/codec.h"

namespace restride {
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
      std::memset(output.data(), std::to_integer<int>(stream[0]), count);
    }
    stream = stream.subspan(stored);
    output = output.subspan(count);
  }
  return true;
}

}  // namespace

constinit const Compressor kPackBitsCompressor{"packbits", decode_packbits};

}  // namespace restride
