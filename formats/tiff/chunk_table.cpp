#include "formats/tiff/chunk_table.h"

#include <algorithm>

#include "base/fail.h"

namespace restride::tiff {
namespace {

/// Some writers list tiles under the tags for strips.
const Entry* find_either(const Directory& directory, Tag tile_tag, Tag strip_tag) {
  const Entry* entry = directory.find(tile_tag);
  return entry != nullptr ? entry : directory.find(strip_tag);
}

/// The most bytes that one stored byte can decode to, or 0 if there is no useful bound.
std::int64_t highest_ratio(Compression compression) {
  switch (compression) {
    case Compression::kPackBits:
      return 64;
    case Compression::kDeflate:
      return 1032;
    case Compression::kLzw:
      return 4096;
    case Compression::kLzma:
    case Compression::kZstd:
      return 32768;
    default:
      return 0;
  }
}

class TableChecker {
 public:
  TableChecker(const Reader& reader, const Directory& directory, const PageFormat& format,
               std::vector<Chunk>& chunks, Warnings& warnings)
      : reader_(reader),
        directory_(directory),
        format_(format),
        chunks_(chunks),
        warnings_(warnings) {}

  bool settle() {
    if (!format_.compressed()) check_row_size();
    const std::int64_t across = format_.chunks_across();
    const std::int64_t down = format_.chunks_down();
    for (index_ = 0; index_ < std::ssize(chunks_); ++index_) {
      Chunk& chunk = chunks_[index_];
      if (chunk.is_sparse()) {
        sparse_ = true;
        continue;
      }
      if (chunk.offset < 8) fail_chunk("has no offset");
      if (format_.compressed()) {
        settle_compressed(chunk, index_ / across % down);
      } else {
        settle_uncompressed(chunk, index_ / across % down);
      }
    }
    if (repaired_) {
      warnings_.add(
          "{}: page {} has missing or wrong byte counts, so its geometry was used instead",
          reader_.path(), reader_.page());
    }
    if (sparse_) {
      warnings_.add("{}: page {} leaves out some {}s, which read as {}", reader_.path(),
                    reader_.page(), format_.chunk_noun(),
                    format_.fill == 0 ? "0" : "its no-data value");
    }
    return repaired_ && format_.compressed();
  }

 private:
  [[noreturn]] void fail_chunk(std::string_view problem) const {
    reader_.fail_damaged(fmt::format("{} {} {}", format_.chunk_noun(), index_, problem));
  }

  /// The bytes from an offset to the next thing that this page is known to have in the file.
  std::int64_t room_after(std::int64_t offset) {
    if (starts_.empty()) {
      starts_ = {directory_.offset, directory_.next, Reader::kLargest + 1};
      for (const Chunk& chunk : chunks_) starts_.push_back(chunk.offset);
      std::ranges::sort(starts_);
    }
    const auto [same, next] = std::equal_range(starts_.begin(), starts_.end(), offset);
    // An empty chunk may point at its neighbour, whose pixels are not its own.
    return next - same > 1 ? 0 : *next - offset;
  }

  /// A count that is too large is harmless, unless it shows that rows are not what the tags say.
  void check_row_size() const {
    const std::int64_t rows = format_.rows_stored(0);
    const std::int64_t count = chunks_[0].byte_count;
    if (rows == 1 || count % rows != 0 || count / rows == format_.row_bytes()) return;
    const std::int64_t stride = count / rows;
    const std::int64_t unpacked = format_.chunk_columns() * size_of(format_.frame.dtype);
    if (stride == unpacked || stride == round_up(format_.row_bytes(), 2) ||
        stride == round_up(format_.row_bytes(), 4)) {
      reader_.fail_damaged(
          fmt::format("is ambiguous: its {}-bit samples make rows of {} bytes, and its byte counts "
                      "make rows of {}",
                      format_.bits, format_.row_bytes(), stride));
    }
  }

  void settle_uncompressed(Chunk& chunk, std::int64_t down) {
    const std::int64_t needed = format_.rows_inside(down) * format_.row_bytes();
    const std::int64_t expected = format_.rows_stored(down) * format_.row_bytes();
    if (chunk.byte_count < needed) {
      // Some writers count samples. Any other short count may be the truth.
      const std::int64_t samples = format_.rows_stored(down) * format_.chunk_columns();
      const bool explained = chunk.byte_count == 0 || chunk.byte_count == samples;
      if (!explained || room_after(chunk.offset) < needed) {
        fail_chunk(fmt::format("has {} bytes and needs {}", chunk.byte_count, needed));
      }
    }
    // A tile's overhang is never read, but a file that ends inside it was still cut.
    reader_.require(chunk.offset, std::clamp(chunk.byte_count, needed, expected), "pixels");
    repaired_ |= chunk.byte_count < needed || chunk.byte_count > round_up(expected, 2);
    chunk.byte_count = needed;
  }

  void settle_compressed(Chunk& chunk, std::int64_t down) {
    const std::int64_t decoded = format_.rows_stored(down) * format_.row_bytes();
    // A chunk that something else follows inside the file was not cut off, whatever its count says.
    const std::int64_t left = reader_.size() - chunk.offset;
    if (chunk.byte_count == 0 || (chunk.byte_count > left && room_after(chunk.offset) < left)) {
      // Decoders stop when they have all the pixels, so an upper bound serves.
      reader_.require(chunk.offset, 1, "pixels");
      chunk.byte_count = std::min({room_after(chunk.offset), left, 2 * decoded + 4096});
      if (chunk.byte_count == 0) fail_chunk("has no bytes");
      repaired_ = true;
    }
    reader_.require(chunk.offset, chunk.byte_count, "pixels");
    const std::int64_t ratio = highest_ratio(format_.compression);
    if (ratio != 0 && decoded / ratio > chunk.byte_count) {
      fail_chunk(fmt::format("has {} bytes, which cannot decode to {}", chunk.byte_count, decoded));
    }
  }

  const Reader& reader_;
  const Directory& directory_;
  const PageFormat& format_;
  std::vector<Chunk>& chunks_;
  Warnings& warnings_;
  std::vector<std::int64_t> starts_;
  std::int64_t index_ = 0;
  bool repaired_ = false;
  bool sparse_ = false;
};

}  // namespace

void read_chunks(Reader& reader, const Directory& directory, std::int64_t first, std::int64_t count,
                 std::vector<Chunk>& chunks) {
  const Entry* offsets = find_either(directory, Tag::kTileOffsets, Tag::kStripOffsets);
  const Entry* counts = find_either(directory, Tag::kTileByteCounts, Tag::kStripByteCounts);
  const std::int64_t listed = offsets == nullptr ? 0 : offsets->count;
  if (offsets == nullptr || listed < first + count) {
    reader.fail_damaged(fmt::format("lists {} of its {} strips or tiles", listed, first + count));
  }
  reader.require(offsets->position, (first + count) * offsets->size, "offsets");
  reader.charge(8 * count);
  chunks.assign(count, {});
  for (std::int64_t index = 0; index < count; ++index) {
    chunks[index].offset = reader.integer(*offsets, first + index);
  }
  const std::int64_t counted = counts == nullptr ? 0 : std::min(count, counts->count - first);
  for (std::int64_t index = 0; index < counted; ++index) {
    chunks[index].byte_count = reader.integer(*counts, first + index);
  }
}

bool settle_chunks(const Reader& reader, const Directory& directory, const PageFormat& format,
                   std::vector<Chunk>& chunks, Warnings& warnings) {
  return TableChecker(reader, directory, format, chunks, warnings).settle();
}

}  // namespace restride::tiff
