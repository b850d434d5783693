#pragma once

#include <cstdint>
#include <vector>

#include "array/source.h"
#include "formats/tiff/directory.h"
#include "formats/tiff/page_format.h"
#include "formats/warnings.h"

namespace restride::tiff {

/// Where a strip or tile is stored.
using Chunk = StoredRange;

/// Sets `chunks` to a range of a page's table as the file gives it, with 0 for a missing count.
void read_chunks(Reader& reader, const Directory& directory, std::int64_t first, std::int64_t count,
                 std::vector<Chunk>& chunks);

/// Checks a page's whole table against its geometry and the file's size, and repairs the byte
/// counts that those settle. Returns whether the table now differs in a way that a reader needs.
bool settle_chunks(const Reader& reader, const Directory& directory, const PageFormat& format,
                   std::vector<Chunk>& chunks, Warnings& warnings);

}  // namespace restride::tiff
