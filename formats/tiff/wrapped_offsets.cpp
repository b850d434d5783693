#include "formats/tiff/wrapped_offsets.h"

#include <tiff.h>

namespace restride::tiff {
namespace {

constexpr std::int64_t kClassicRange = std::int64_t{1} << 32;

/// The first position from `least` on that is stored as `stored`.
std::int64_t unwrap_from(std::int64_t least, std::int64_t stored) {
  return least + ((stored - least) & (kClassicRange - 1));
}

}  // namespace

bool WrappedOffsets::may_wrap(const Reader& reader) {
  return !reader.big_tiff() && reader.size() > kClassicRange;
}

/// Tags are sorted, so a directory starts with its subfile type or its width.
bool WrappedOffsets::is_directory(std::int64_t offset) {
  if (offset < 8 || offset + 14 > reader_.size()) return false;
  const auto tag = static_cast<Tag>(reader_.number_at(offset + 2, 2));
  const std::int64_t type = reader_.number_at(offset + 4, 2);
  return tag >= Tag::kNewSubfileType && tag <= Tag::kWidth &&
         (type == TIFF_SHORT || type == TIFF_LONG) && reader_.number_at(offset + 6, 4) == 1;
}

std::int64_t WrappedOffsets::find_directory(std::int64_t link) {
  const std::int64_t previous = previous_directory_.offset;
  const std::int64_t next = unwrap_from(previous + 1, link);
  if (is_directory(next)) return next;
  if (link == 0) return 0;
  if (previous >= kClassicRange) return next;
  if (is_directory(link)) return link;
  // Some writers put the directories after all the pixels.
  constexpr std::int64_t kFurthest = 256 * kClassicRange;
  for (std::int64_t offset = next; offset < kFurthest; offset += kClassicRange) {
    if (is_directory(offset)) return offset;
  }
  return next + 14 > reader_.size() ? next : link;
}

void WrappedOffsets::restore_values(Directory& directory) {
  constexpr std::int64_t kNear = 256 << 20;
  for (Entry& entry : directory.entries) {
    if (entry.count * entry.size <= 4) continue;
    // Pages share a value, or else keep it near their directory.
    const Entry* shared = previous_directory_.find(entry.tag);
    const std::int64_t near = unwrap_from(directory.offset - kNear, entry.position);
    if (shared != nullptr && shared->position % kClassicRange == entry.position) {
      entry.position = shared->position;
    } else if (near > entry.position && near < directory.offset + kNear) {
      entry.position = near;
    }
  }
  leapt_ = tables_ > 0 && directory.offset - previous_directory_.offset >= kClassicRange;
  previous_directory_ = directory;
}

std::optional<std::int64_t> WrappedOffsets::foresee(std::size_t index, std::int64_t stored) const {
  if (spacing_ > 0 && index < previous_table_.size()) {
    const std::int64_t spaced = previous_table_[index].offset + spacing_;
    if (spaced % kClassicRange == stored) return spaced;
  }
  const std::int64_t adjoining = previous_chunk_.offset + previous_chunk_.byte_count;
  return adjoining % kClassicRange == stored ? std::optional(adjoining) : std::nullopt;
}

bool WrappedOffsets::restore_chunks(std::vector<Chunk>& chunks, bool in_order) {
  bool changed = false;
  for (std::size_t index = 0; index < chunks.size(); ++index) {
    Chunk& chunk = chunks[index];
    if (chunk.is_sparse()) continue;
    const std::int64_t stored = chunk.offset;
    const std::int64_t least = previous_chunk_.offset - kClassicRange / 2;
    if (in_order) {
      if (stored < least) chunk.offset = unwrap_from(least, stored);
    } else if (const auto foreseen = foresee(index, stored)) {
      chunk.offset = *foreseen;
    } else {
      const bool goes_back = stored < previous_chunk_.offset;
      lost_track_ |= stored < least || previous_chunk_.offset >= kClassicRange || leapt_ ||
                     (goes_back && previous_directory_.offset >= kClassicRange);
    }
    if (lost_track_) {
      reader_.fail_damaged(
          "lies beyond the 4 GiB that classic TIFF can address: its offsets wrap there, and the "
          "pages are not evenly spaced");
    }
    changed |= chunk.offset != stored;
    previous_chunk_ = chunk;
  }
  note_spacing(chunks);
  return changed;
}

void WrappedOffsets::note_spacing(const std::vector<Chunk>& chunks) {
  if (tables_ > 0) {
    const std::int64_t step = chunks[0].offset - previous_table_[0].offset;
    // The first page often has more tags than the rest.
    spacing_ = tables_ <= 2 || step == spacing_ ? step : 0;
  }
  previous_table_ = chunks;
  ++tables_;
}

}  // namespace restride::tiff
