#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/tiff/scan.h"
#include "restride/info.h"

namespace restride::tiff {

/// The names and colours in ImageJ's private tags, for `count` channels that lie `stride` planes
/// apart. Empty if the tags give neither, or are broken.
std::vector<Channel> read_imagej_channels(ScannedFile& file, std::int64_t count,
                                          std::int64_t stride);

/// Java's text, in UTF-8.
std::string from_utf16(std::u16string_view text);

}  // namespace restride::tiff
