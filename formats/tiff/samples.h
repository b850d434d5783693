#pragma once

// The steps from a chunk's decompressed bytes to little-endian elements.

#include <cstddef>
#include <span>

#include "formats/tiff/page_format.h"

namespace restride::tiff {

/// Undoes the byte order and the predictor of whole rows, as libtiff does. Samples stay packed.
void restore_samples(const PageFormat& format, std::span<std::byte> rows);

/// Widens rows of restored, packed samples. `packed` may be the start of `pixels`.
void unpack_samples(const PageFormat& format, std::span<const std::byte> packed,
                    std::span<std::byte> pixels);

}  // namespace restride::tiff
