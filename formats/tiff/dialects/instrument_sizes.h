#pragma once

// Instruments that write plain pages, and whose resolution tags are for a screen or are wrong.

#include <vector>

#include "formats/tiff/scan.h"
#include "restride/info.h"

namespace restride::tiff {

// Each gives the pixel size in its header, and none for another maker's file.

std::vector<PixelSize> fei_pixel_sizes(ScannedFile& file);
std::vector<PixelSize> pilatus_pixel_sizes(ScannedFile& file);
std::vector<PixelSize> zeiss_sem_pixel_sizes(ScannedFile& file);

/// Whether it is what writers give when they know no size: 1, or a screen's 72 or 96 to the inch.
bool is_default_resolution(double resolution, bool per_centimeter);

/// In micrometres. None unless both are positive.
std::vector<PixelSize> sizes_from_meters(double width, double height);

/// A number and its unit, such as "2.615 um"; 0 for anything else.
double to_meters(std::string_view length);

}  // namespace restride::tiff
