#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace restride {

/// At worst each byte takes a 12-bit code, with a clear code now and then.
constexpr std::int64_t lzw_bound(std::int64_t bytes) {
  return bytes + bytes / 2 + bytes / 1024 + 16;
}

/// Writes TIFF's LZW to `output`, which has room for the bound. Returns its length.
std::size_t encode_lzw(std::span<const std::byte> input, std::byte* output);

}  // namespace restride
