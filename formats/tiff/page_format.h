#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <string>

#include "base/box.h"
#include "codec/samples.h"
#include "formats/tiff/directory.h"

namespace restride::tiff {

/// The values of the Compression tag that are handled by name.
enum class Compression : std::uint16_t {
  kNone = 1,
  kLzw = 5,
  kOldJpeg = 6,
  kJpeg = 7,
  kDeflate = 8,
  kPackBits = 32773,
  kLzma = 34925,
  kZstd = 50000,
};

/// What pages must share to be frames of one series.
struct FrameType {
  std::int64_t width = 0;
  std::int64_t height = 0;
  std::int64_t samples = 1;
  bool planar = false;
  bool mask = false;
  DType dtype = DType::kUint8;

  auto operator<=>(const FrameType&) const = default;
};

/// How a page is stored. A chunk is a strip or a tile.
struct PageFormat {
  FrameType frame;
  std::int64_t chunk_width = 0;
  std::int64_t chunk_height = 0;
  int bits = 0;
  Compression compression = Compression::kNone;
  int predictor = 1;
  int photometric = 1;
  int orientation = 1;
  bool tiled = false;
  bool big_endian = false;
  bool reversed_bits = false;
  bool reduced = false;
  /// A predictor on uncompressed data, where libtiff and ImageJ apply none.
  bool ignored_predictor = false;
  /// The bits of the element that fills chunks that are not stored.
  std::uint64_t fill = 0;
  /// What keeps the page from being read, if anything. That is an error only if it is wanted.
  std::string unsupported;

  auto operator<=>(const PageFormat&) const = default;

  bool compressed() const { return compression != Compression::kNone; }
  bool packed() const { return bits != 8 * size_of(frame.dtype); }
  std::int64_t planes() const { return frame.planar ? frame.samples : 1; }
  /// Elements per pixel of one plane.
  std::int64_t interleave() const { return frame.planar ? 1 : frame.samples; }
  std::int64_t chunks_across() const { return ceil_div(frame.width, chunk_width); }
  std::int64_t chunks_down() const { return ceil_div(frame.height, chunk_height); }
  std::int64_t chunk_count() const { return planes() * chunks_down() * chunks_across(); }
  std::int64_t chunk_columns() const { return chunk_width * interleave(); }
  /// Of one row of a chunk, before compression.
  std::int64_t row_bytes() const { return ceil_div(chunk_columns() * bits, 8); }
  /// Of a whole page in strips, before compression.
  std::int64_t page_bytes() const { return planes() * frame.height * row_bytes(); }
  /// The rows inside the frame of the chunks that are `down` from the top.
  std::int64_t rows_inside(std::int64_t down) const {
    return std::min(chunk_height, frame.height - down * chunk_height);
  }
  /// The rows that those chunks store: tiles overhang, and strips do not.
  std::int64_t rows_stored(std::int64_t down) const {
    return tiled ? chunk_height : rows_inside(down);
  }
  const char* chunk_noun() const { return tiled ? "tile" : "strip"; }

  /// How the rows of a chunk are stored, once their bits are in the usual order. The codec is
  /// Codec::kOther where only libtiff has it.
  RowFormat row_format() const;
  /// The same for those who cannot ask the source: Codec::kOther unless that says it all.
  Encoding encoding() const;
};

/// Every size that follows from the result fits 60 bits.
PageFormat read_format(Reader& reader, const Directory& directory, bool is_lsm);

/// Lower case, such as "lzw".
std::string name_of(Compression compression);

}  // namespace restride::tiff
