#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "codec/encoding.h"

namespace restride::bench {

using Bytes = std::vector<std::byte>;

/// The shape of an LZW strip. Columns count samples.
struct StripFormat {
  Encoding encoding;
  std::int64_t rows = 0;
  std::int64_t columns = 0;

  std::int64_t row_bytes() const { return (columns * encoding.bits + 7) / 8; }
  std::int64_t decoded_bytes() const { return rows * row_bytes(); }
};

/// Samples are in host order, or packed.
Bytes libtiff_encode(const StripFormat& format, Bytes samples);

/// Nothing when libtiff refuses the strip.
std::optional<Bytes> libtiff_decode(const StripFormat& format, const Bytes& stored);

/// A TIFF file whose pages take the stored strips in turn, from the first again after the last.
Bytes tiff_of_strips(const StripFormat& format, std::span<const Bytes> strips,
                     std::int64_t strips_per_page, std::int64_t pages);

}  // namespace restride::bench
