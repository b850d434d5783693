#pragma once

// A whole codec chain, between a chunk's stored bytes and its dense little-endian elements.

#include <cstddef>
#include <cstdint>
#include <span>

#include "codec/samples.h"

namespace restride {

/// Fills `pixels`, which is whole rows. Returns false for a damaged stream or Codec::kOther.
bool decode_chunk(const RowFormat& format, std::span<const std::byte> stored,
                  std::span<std::byte> pixels);

/// The room that `encode_chunk` needs for the stored bytes of a chunk of this size.
std::int64_t encoded_bound(const Encoding& encoding, std::int64_t bytes);

/// Encodes whole little-endian elements into the start of `room`, and returns their length. The
/// predictor, if there is one, is 2, and needs `scratch` as large as `pixels`.
std::size_t encode_chunk(const RowFormat& format, int level, std::span<const std::byte> pixels,
                         std::span<std::byte> scratch, std::span<std::byte> room);

}  // namespace restride
