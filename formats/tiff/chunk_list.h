#pragma once

#include <span>

#include "array/source.h"
#include "formats/tiff/page_index.h"

namespace restride::tiff {

/// The dimensions of a TIFF's array. Columns count elements, so interleaved samples are columns.
enum Dimension : std::size_t { kPlanes, kRows, kColumns };

inline std::int64_t decoded_row_bytes(const PageFormat& format) {
  return format.chunk_columns() * size_of(format.frame.dtype);
}

/// Chunks that are packed but not compressed, or hold only a no-data value, can be decoded from any
/// row. So they are listed in pieces of this many rows, and a huge one is never held whole.
inline std::int64_t piece_rows(const PageFormat& format) {
  return std::clamp<std::int64_t>((64 << 10) / decoded_row_bytes(format), 1, format.chunk_height);
}

/// Throws kUnsupported naming what keeps a page from being read, if anything does.
void check_supported(const PageIndex& index, PageId page);

/// `Source::list_chunks` for the array whose planes are those of `pages` in turn.
/// `first` is the format of any of them.
void list_page_chunks(const PageIndex& index, const PageFormat& first,
                      std::span<const PageId> pages, const Region& region,
                      const Source::Visitor& visit);

}  // namespace restride::tiff
