#pragma once

#include <cstddef>
#include <span>

namespace restride::tiff {

/// Fills `output` from a TIFF LZW stream. Returns false if the stream is too short, damaged or in
/// the old style.
bool decode_lzw(std::span<const std::byte> stream, std::span<std::byte> output);

}  // namespace restride::tiff
