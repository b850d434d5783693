#pragma once

// The planes of a series, some of which no file may hold.

#include <string>

#include "formats/tiff/page_series.h"
#include "formats/tiff/scan.h"

namespace restride::tiff {

/// Reorders the leading axes to T, Z, C and then the rest as they were.
void put_in_auto_order(PageSeries& series);

/// Applies `--missing drop`, and warns of the absent planes of a series that is wanted. Those that
/// stay are an error only for a request that reads one without `--missing fill`.
void settle_absent_planes(Opening& opening, PageSeries& series, bool is_wanted);

}  // namespace restride::tiff
