#pragma once

// Values stay as they are stored, so a calibration that gives them another meaning is a warning.

#include <string_view>

#include "formats/tiff/scan.h"

namespace restride::tiff {

/// Names the flags that give `stored * scale + offset`, unless that changes nothing. `maker` is
/// whose calibration it is.
void warn_of_linear_calibration(Context& context, const ScannedFile& file, std::string_view maker,
                                double scale, double offset);

/// For one that no flags apply. `kind` is such as "logarithmic".
void warn_of_other_calibration(Context& context, const ScannedFile& file, std::string_view maker,
                               std::string_view kind);

/// Warns of those that GDAL and MD Gel keep in tags, whatever the file's dialect.
void warn_of_calibration_tags(Context& context, ScannedFile& file);

}  // namespace restride::tiff
