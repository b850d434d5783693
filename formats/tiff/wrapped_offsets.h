#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "formats/tiff/chunk_table.h"
#include "formats/tiff/directory.h"

namespace restride::tiff {

/// Past 4 GiB, the 32-bit offsets of a classic TIFF start again from 0. This follows such a file
/// from page to page, and restores them where its layout leaves no doubt.
class WrappedOffsets {
 public:
  static bool may_wrap(const Reader& reader);

  explicit WrappedOffsets(Reader& reader) : reader_(reader) {}

  /// Where the directory is that `link` stands for; 0 for none.
  std::int64_t find_directory(std::int64_t link);
  /// Restores the positions of the values of the directory that was found last.
  void restore_values(Directory& directory);
  /// Restores that directory's table, and returns whether that changed it. Throws if it wraps and
  /// the pages are not evenly spaced, unless they are known to be `in_order`.
  bool restore_chunks(std::vector<Chunk>& chunks, bool in_order);

 private:
  bool is_directory(std::int64_t offset);
  /// Nothing unless the layout so far says where a chunk with this stored offset is.
  std::optional<std::int64_t> foresee(std::size_t index, std::int64_t stored) const;
  void note_spacing(const std::vector<Chunk>& chunks);

  Reader& reader_;
  Directory previous_directory_;
  std::vector<Chunk> previous_table_;
  Chunk previous_chunk_;
  std::int64_t tables_ = 0;
  /// From one page's pixels to the next's; 0 until it is known, and once it has varied.
  std::int64_t spacing_ = 0;
  /// The last directory is 4 GiB or more after the one before, so its pixels may be too.
  bool leapt_ = false;
  bool lost_track_ = false;
};

}  // namespace restride::tiff
