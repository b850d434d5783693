#pragma once

#include <cstdint>
#include <string>

#include "base/box.h"
#include "base/descriptor.h"
#include "codec/encoding.h"
#include "restride/info.h"

namespace restride {

/// How an array lies in pages: its last two axes, with `S` after them or before `YX` as samples.
struct TiffPages {
  /// Throws kInvalidRequest for a page that TIFF cannot describe.
  explicit TiffPages(const ArrayInfo& array);

  std::int64_t count = 1;
  /// At most one of these exceeds 1.
  std::int64_t planes = 1;
  std::int64_t interleave = 1;
  std::int64_t height = 1;
  std::int64_t width = 1;
  std::int64_t row_bytes = 0;
  /// The array's axes from here on make up a row. The one before, if any, numbers a page's rows.
  std::size_t first_column_axis = 0;
  /// Whether the rows are along `Y` and the columns along `X`.
  bool are_frames = false;
};

/// Where everything goes in a TIFF file. Directories have their places before any pixel arrives, so
/// strips can be written in any order and no table of them is kept in memory.
class TiffLayout {
 public:
  TiffLayout(const ArrayInfo& array, Codec codec);

  const TiffPages& pages() const { return pages_; }
  std::int64_t rows_per_strip() const { return rows_per_strip_; }
  /// Whether strips hold the differences between neighbouring pixels.
  bool has_predictor() const { return has_predictor_; }
  /// Uncompressed pixels lie here as one array. Compressed strips may go anywhere from here on.
  std::int64_t data_offset() const { return data_offset_; }

  /// Writes the header and the directories, whose tables are blank for compressed strips.
  void write_directories(const Descriptor& file) const;

  /// Fills in the tables for the strip that starts at `row`, counting rows through the whole array.
  void record_strip(const Descriptor& file, std::int64_t row, std::int64_t offset,
                    std::int64_t bytes) const;

 private:
  struct Directory {
    std::string bytes;
    /// Of the tables of strips, from the directory's start.
    std::int64_t offsets_at = 0;
    std::int64_t counts_at = 0;
  };

  void arrange(bool big);
  Directory directory(std::int64_t page) const;
  std::int64_t directory_offset(std::int64_t page) const;
  std::int64_t strips_per_plane() const { return ceil_div(pages_.height, rows_per_strip_); }
  bool is_compressed() const { return codec_ != Codec::kNone; }

  ArrayInfo array_;
  TiffPages pages_;
  Codec codec_;
  bool has_predictor_;
  std::int64_t rows_per_strip_;
  /// The size of an offset: 4, or 8 in BigTIFF.
  int word_ = 4;
  /// Only the first directory has a description. The others are alike in size.
  Directory first_;
  Directory other_;
  std::int64_t others_offset_ = 0;
  std::int64_t data_offset_ = 0;
};

}  // namespace restride
