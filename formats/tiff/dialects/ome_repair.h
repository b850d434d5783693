#pragma once

// OME-XML as its writer meant it, where that bends the schema in the ways that Bio-Formats reads.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "formats/tiff/dialects/ome_xml.h"

namespace restride::tiff {

/// The images with sizes and runs that follow the schema. Their sizes of C must count pages, not
/// samples. `page_counts` is parallel to the document's files. Nothing where the meaning is in
/// doubt.
std::optional<std::vector<OmeImage>> repair_ome_images(std::vector<OmeImage> images,
                                                       std::span<const std::int64_t> page_counts);

}  // namespace restride::tiff
