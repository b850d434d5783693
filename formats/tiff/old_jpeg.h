#pragma once

#include <tiffio.h>

#include <cstddef>
#include <cstdint>
#include <span>

#include "formats/tiff/page_format.h"

namespace restride::tiff {

/// Decodes a chunk of an old-style JPEG page, whose tables lie elsewhere in the file, so that
/// libtiff must do the reading. YCbCr becomes RGB. Returns whether it worked.
bool read_old_jpeg(TIFF* tiff, const PageFormat& format, std::uint32_t chunk,
                   std::span<std::byte> samples);

}  // namespace restride::tiff
