#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace restride::bench {

/// The seconds that nvTIFF takes to decode all pages of a parsed file in host memory into
/// consecutive frames on the card. That includes its upload, which its interface cannot leave out.
double nvtiff_seconds(std::span<const std::byte> file, std::byte* frames, std::size_t row_bytes,
                      std::size_t rows);

}  // namespace restride::bench
