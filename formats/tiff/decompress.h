#pragma once

#include <cstddef>
#include <span>

#include "formats/tiff/page_format.h"

namespace restride::tiff {

enum class Decompressed {
  kDone,
  kDamaged,  ///< Or cut short.
  kLeftToLibtiff,
};

/// Fills `output` without libtiff, for the common codecs. Whatever follows is ignored, since
/// writers may pad the last strip.
Decompressed decompress(Compression compression, std::span<const std::byte> stream,
                        std::span<std::byte> output);

}  // namespace restride::tiff
