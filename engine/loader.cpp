#include "engine/loader.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>

namespace restride {
namespace {

/// Reading through a gap this small is quicker than another system call.
constexpr std::int64_t kSmallGap = 2048;
constexpr std::int64_t kBounceBytes = std::int64_t{64} << 10;

std::span<std::byte> span_of(std::byte* data, std::int64_t size) {
  return {data, static_cast<std::size_t>(size)};
}

template <typename Word, typename Swap>
void swap_words(std::span<std::byte> bytes, Swap swap) {
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(Word)) {
    Word word;
    std::memcpy(&word, bytes.data() + at, sizeof(Word));
    word = swap(word);
    std::memcpy(bytes.data() + at, &word, sizeof(Word));
  }
}

/// Reverses each `width` bytes.
void swap_bytes(std::span<std::byte> bytes, std::int64_t width) {
  if (width == 2) swap_words<std::uint16_t>(bytes, [](auto x) { return __builtin_bswap16(x); });
  if (width == 4) swap_words<std::uint32_t>(bytes, [](auto x) { return __builtin_bswap32(x); });
  if (width == 8) swap_words<std::uint64_t>(bytes, [](auto x) { return __builtin_bswap64(x); });
}

/// Joins reads that are adjacent both in the file and in memory.
class ReadJoiner {
 public:
  explicit ReadJoiner(const Source& source) : source_(source) {}

  void add(std::int64_t file, std::int64_t offset, std::span<std::byte> to, std::int64_t swap = 1) {
    if (file == file_ && swap == swap_ && offset == offset_ + std::ssize(to_) &&
        to.data() == to_.data() + to_.size()) {
      to_ = {to_.data(), to_.size() + to.size()};
      return;
    }
    flush();
    file_ = file;
    offset_ = offset;
    to_ = to;
    swap_ = swap;
  }

  void flush() {
    if (to_.empty()) return;
    source_.read(file_, offset_, to_);
    swap_bytes(to_, swap_);
    bytes_read += std::ssize(to_);
    to_ = {};
  }

  std::int64_t bytes_read = 0;

 private:
  const Source& source_;
  std::int64_t file_ = -1;
  std::int64_t offset_ = 0;
  std::span<std::byte> to_;
  std::int64_t swap_ = 1;
};

/// The wanted part of a segment, relative to it, and where that goes among the staged rows.
struct Overlap {
  Window keep;
  std::int64_t staged_row = 0;
  std::int64_t staged_column = 0;
};

std::optional<Overlap> overlap_of(const Segment& segment, const Window& window) {
  const auto rows_before = [&](std::int64_t row) {
    return std::clamp<std::int64_t>(ceil_div(row - window.first_row, window.row_step), 0,
                                    window.rows);
  };
  const std::int64_t first = rows_before(segment.first_row);
  const std::int64_t rows = rows_before(segment.first_row + segment.rows) - first;
  const std::int64_t left = std::max(segment.first_column, window.first_column);
  const std::int64_t right =
      std::min(segment.first_column + segment.columns, window.first_column + window.columns);
  if (rows <= 0 || right <= left) return std::nullopt;
  return Overlap{{window.first_row + first * window.row_step - segment.first_row, rows,
                  window.row_step, left - segment.first_column, right - left},
                 first,
                 left - window.first_column};
}

/// Calls `visit(segment, overlap)` for each segment that holds a staged pixel.
template <typename Visit>
void for_each_segment(const Source& source, const Staging& staging, Visit visit) {
  std::vector<Segment> segments;
  Dims index(staging.plane_counts.size(), 0);
  std::int64_t plane_row = 0;
  do {
    segments.clear();
    source.list_segments(staging.first_plane + dot(index, staging.plane_steps), staging.window,
                         segments);
    for (const Segment& segment : segments) {
      if (std::optional<Overlap> overlap = overlap_of(segment, staging.window)) {
        overlap->staged_row += plane_row;
        visit(segment, *overlap);
      }
    }
    plane_row += staging.window.rows;
  } while (advance(index, staging.plane_counts));
}

class RowLoader {
 public:
  RowLoader(const Source& source, std::int64_t pitch, std::span<std::byte> scratch)
      : source_(source), reads_(source), pitch_(pitch), scratch_(scratch) {}

  void load(const Segment& segment, const Overlap& overlap, std::byte* rows) {
    std::byte* to = rows + overlap.staged_row * pitch_ + overlap.staged_column * element_size_;
    if (segment.encoding.codec == Codec::kZeros) {
      for (std::int64_t row = 0; row < overlap.keep.rows; ++row) {
        std::fill_n(to + row * pitch_, overlap.keep.columns * element_size_, std::byte{});
      }
    } else if (segment.is_plain(element_size_)) {
      read_plain(segment, overlap.keep, to);
    } else {
      decode(segment, overlap.keep, to);
    }
  }

  std::int64_t finish() {
    reads_.flush();
    return reads_.bytes_read;
  }

 private:
  void read_plain(const Segment& segment, const Window& keep, std::byte* to) {
    const std::int64_t width = keep.columns * element_size_;
    const std::int64_t stride = keep.row_step * segment.row_stride;
    const std::int64_t swap = segment.encoding.big_endian ? element_size_ : 1;
    const std::int64_t offset =
        segment.offset + keep.first_row * segment.row_stride + keep.first_column * element_size_;
    if (stride == width && pitch_ == width) {
      reads_.add(segment.file, offset, span_of(to, keep.rows * width), swap);
    } else if (keep.rows == 1 || stride - width > kSmallGap || 2 * stride > kBounceBytes) {
      for (std::int64_t row = 0; row < keep.rows; ++row) {
        reads_.add(segment.file, offset + row * stride, span_of(to + row * pitch_, width), swap);
      }
    } else {
      std::array<std::byte, kBounceBytes> bounce;
      for (std::int64_t row = 0; row < keep.rows;) {
        const std::int64_t rows = std::min(keep.rows - row, kBounceBytes / stride);
        const std::int64_t bytes = (rows - 1) * stride + width;
        source_.read(segment.file, offset + row * stride, span_of(bounce.data(), bytes));
        reads_.bytes_read += bytes;
        for (std::int64_t at = 0; at < rows; ++at, ++row) {
          std::copy_n(bounce.data() + at * stride, width, to + row * pitch_);
          swap_bytes(span_of(to + row * pitch_, width), swap);
        }
      }
    }
  }

  void decode(const Segment& segment, const Window& keep, std::byte* to) {
    const std::int64_t row_bytes = segment.columns * element_size_;
    const std::int64_t decoded_bytes = segment.rows * row_bytes;
    const std::int64_t decoded_offset = round_up(source_.storage().max_encoded_bytes, 64);
    if (segment.byte_count > decoded_offset ||
        decoded_offset + decoded_bytes > std::ssize(scratch_)) {
      throw Error(ErrorCode::kInternal, "a segment is larger than its source declared");
    }
    const std::span stored = span_of(scratch_.data(), segment.byte_count);
    source_.read(segment.file, segment.offset, stored);
    reads_.bytes_read += segment.byte_count;
    if (keep.rows == segment.rows && keep.columns == segment.columns && pitch_ == row_bytes) {
      source_.decode(segment, stored, span_of(to, decoded_bytes));
      return;
    }
    std::byte* decoded = scratch_.data() + decoded_offset;
    source_.decode(segment, stored, span_of(decoded, decoded_bytes));
    const std::byte* from =
        decoded + keep.first_row * row_bytes + keep.first_column * element_size_;
    for (std::int64_t row = 0; row < keep.rows; ++row) {
      std::copy_n(from + row * keep.row_step * row_bytes, keep.columns * element_size_,
                  to + row * pitch_);
    }
  }

  const Source& source_;
  ReadJoiner reads_;
  const std::int64_t element_size_ = size_of(source_.info().dtype);
  const std::int64_t pitch_;
  const std::span<std::byte> scratch_;
};

}  // namespace

std::int64_t load_scratch_bytes(const Storage& storage) {
  return round_up(storage.max_encoded_bytes, 64) + storage.max_decoded_bytes;
}

std::int64_t load_rows(const Source& source, const Staging& staging, std::span<std::byte> rows,
                       std::span<std::byte> scratch) {
  RowLoader loader(source, staging.row_bytes, scratch);
  std::int64_t covered = 0;
  for_each_segment(source, staging, [&](const Segment& segment, const Overlap& overlap) {
    loader.load(segment, overlap, rows.data());
    covered += overlap.keep.rows * overlap.keep.columns;
  });
  // A hole would show what the buffer held before.
  if (covered != staging.rows() * staging.window.columns) {
    throw Error(ErrorCode::kInternal, "a source's segments do not cover its frame");
  }
  return loader.finish();
}

EncodedBlock load_encoded(const Source& source, const Staging& staging, std::int64_t pitch,
                          const Backend& backend, std::span<std::byte> buffer) {
  constexpr std::int64_t kTail = 16;
  const std::int64_t element_size = size_of(source.info().dtype);
  EncodedBlock block;
  std::vector<std::pair<std::int64_t, std::int64_t>> places;
  std::int64_t used = 0;
  std::int64_t covered = 0;
  for_each_segment(source, staging, [&](const Segment& segment, const Overlap& overlap) {
    if (!backend.can_decode(segment.encoding, element_size) ||
        (segment.is_plain(element_size) && segment.row_stride != segment.columns * element_size)) {
      return;
    }
    // Writers align strips to a word, and reading that padding joins the reads.
    if (!places.empty() && places.back().first == segment.file) {
      const std::int64_t gap =
          segment.offset - places.back().second - block.segments.back().byte_count;
      if (gap > 0 && gap <= 16) used += gap;
    }
    block.segments.push_back({used, segment.byte_count, segment.encoding, element_size,
                              segment.rows, segment.columns, overlap.keep,
                              overlap.staged_row * pitch + overlap.staged_column * element_size});
    places.emplace_back(segment.file, segment.offset);
    used += segment.byte_count;
    covered += overlap.keep.rows * overlap.keep.columns;
  });
  if (covered != staging.rows() * staging.window.columns || used + kTail > std::ssize(buffer)) {
    return {};
  }

  ReadJoiner reads(source);
  for (std::size_t at = 0; at < places.size(); ++at) {
    const std::int64_t start = block.segments[at].input_offset;
    const std::int64_t end = at + 1 < places.size() ? block.segments[at + 1].input_offset : used;
    reads.add(places[at].first, places[at].second, span_of(buffer.data() + start, end - start));
  }
  reads.flush();
  block.input = span_of(buffer.data(), used + kTail);
  return block;
}

}  // namespace restride
