#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "array/source.h"
#include "formats/tiff/chunk_list.h"
#include "formats/tiff/libtiff_decoder.h"
#include "formats/tiff/page_index.h"
#include "formats/tiff/page_series.h"

namespace restride::tiff {

/// Its shape, axes and metadata, some of which this takes from it.
SeriesInfo describe_series(const PageIndex& index, PageSeries& series);

std::shared_ptr<const Source> make_source(std::shared_ptr<const PageIndex> index,
                                          std::shared_ptr<const LibtiffDecoder> decoder,
                                          PageSeries series);

}  // namespace restride::tiff
