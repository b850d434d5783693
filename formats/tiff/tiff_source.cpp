#include "formats/tiff/tiff_source.h"

#include <tiffio.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <set>

#include "base/fail.h"
#include "formats/opening.h"
#include "formats/tiff/decompress.h"
#include "formats/tiff/samples.h"

namespace restride::tiff {
namespace {

std::int64_t decoded_row_bytes(const PageFormat& format) {
  return format.chunk_columns() * size_of(format.frame.dtype);
}

/// Uncompressed and sparse chunks can be decoded from any row, so they are listed in pieces of this
/// many rows, and a huge one is never held whole.
std::int64_t piece_rows(const PageFormat& format) {
  return std::clamp<std::int64_t>((64 << 10) / decoded_row_bytes(format), 1, format.chunk_height);
}

/// The least common multiple, or `extent` if that is less.
std::int64_t common_unit(std::int64_t left, std::int64_t right, std::int64_t extent) {
  const std::int64_t factor = left / std::gcd(left, right);
  return factor > extent / right ? extent : factor * right;
}

SeriesInfo describe_series(const PageFormat& format, PageSeries& series, std::string_view path) {
  series.drop_unit_axes();
  SeriesInfo info{.name = std::move(series.name),
                  .dtype = format.frame.dtype,
                  .shape = series.shape,
                  .axes = series.axes,
                  .orientation = format.orientation,
                  .min_is_white = format.photometric == PHOTOMETRIC_MINISWHITE};
  const auto append = [&](char axis, std::int64_t size) {
    info.axes += axis;
    info.shape.push_back(size);
  };
  if (format.planes() > 1) append(series.planar_axis, format.planes());
  append('Y', format.frame.height);
  append('X', format.frame.width);
  if (format.interleave() > 1) append('S', format.interleave());
  check_rank(info.shape.size(), path);
  if (series.declared && volume(series.declared->shape) == volume(info.shape)) {
    info.axes = series.declared->axes;
    info.shape = series.declared->shape;
    series.pixel_sizes = series.declared->pixel_sizes;
    check_rank(info.shape.size(), path);
  } else {
    std::size_t unlabelled = 0;
    for (char& axis : info.axes) {
      if (axis == 'I') axis = kUnlabelledAxes[unlabelled++];
    }
  }
  for (const char axis : info.axes) {
    const auto size = std::ranges::find(series.pixel_sizes, axis, &PixelSize::axis);
    if (size != series.pixel_sizes.end()) info.pixel_sizes.push_back(*size);
  }
  return info;
}

class TiffSource final : public Source {
 public:
  TiffSource(std::shared_ptr<const PageIndex> index, std::shared_ptr<const LibtiffDecoder> decoder,
             PageSeries series)
      : index_(std::move(index)), decoder_(std::move(decoder)), pages_(std::move(series.pages)) {
    const PageFormat& first = index_->format(pages_[0]);
    info_ = describe_series(first, series, index_->files().path(index_->page(pages_[0]).file));
    storage_.column_axes = first.interleave() > 1 ? 2 : 1;
    storage_.typical = first.encoding();
    std::set<std::uint32_t> formats;
    std::set<Compression> codecs;
    info_.compression.clear();
    for (const PageId id : pages_) {
      if (!formats.insert(index_->page(id).format).second) continue;
      const PageFormat& format = index_->format(id);
      info_.bit_depth = std::max(info_.bit_depth, format.bits);
      if (codecs.insert(format.compression).second) {
        info_.compression += (codecs.size() > 1 ? "," : "") + name_of(format.compression);
      }
      make_room_for(id);
    }
  }

  const SeriesInfo& info() const override { return info_; }
  const Storage& storage() const override { return storage_; }

  void list_segments(std::int64_t plane, const Window& window,
                     std::vector<Segment>& segments) const override {
    if (window.rows == 0 || window.columns == 0) return;
    const std::int64_t planes = index_->format(pages_[0]).planes();
    const PageId id = pages_[plane / planes];
    check_supported(*index_, id);
    const Page& page = index_->page(id);
    const PageFormat& format = index_->format(id);
    const Segment common{.file = page.file,
                         .columns = format.chunk_columns(),
                         .row_stride = format.row_bytes(),
                         .encoding = format.encoding(),
                         .page = id};
    if (page.table != Page::Table::kContiguous) {
      list_chunks(format, common, plane % planes, window, segments);
      return;
    }
    Segment whole = common;
    whole.rows = format.frame.height;
    whole.byte_count = whole.rows * whole.row_stride;
    whole.offset = page.data + plane % planes * whole.byte_count;
    append(format, whole, window, segments);
  }

  void read(std::int64_t file, std::int64_t offset, std::span<std::byte> bytes) const override {
    index_->files().read(file, offset, bytes);
  }

  void decode(const Segment& segment, std::span<std::byte> stored,
              std::span<std::byte> pixels) const override {
    const PageFormat& format = index_->format(static_cast<PageId>(segment.page));
    pixels = pixels.first(segment.rows * decoded_row_bytes(format));
    stored = stored.first(segment.byte_count);
    if (segment.byte_count == 0) {
      const auto size = static_cast<std::size_t>(size_of(info_.dtype));
      if (format.fill == 0) std::ranges::fill(pixels, std::byte{0});
      for (std::size_t at = 0; format.fill != 0 && at < pixels.size(); at += size) {
        std::memcpy(&pixels[at], &format.fill, size);
      }
      return;
    }
    const std::span<std::byte> samples = pixels.first(segment.rows * format.row_bytes());
    decode_samples(format, segment, stored, samples);
    if (format.packed()) unpack_samples(format, samples, pixels);
  }

 private:
  /// Widens the units and buffer sizes to suit pages of this one's format.
  void make_room_for(PageId id) {
    const PageFormat& format = index_->format(id);
    const bool plain = Segment{.encoding = format.encoding()}.is_plain(size_of(info_.dtype));
    if (plain && !index_->has_sparse_chunks(id)) return;
    const std::int64_t rows = format.compressed() ? format.chunk_height : piece_rows(format);
    const std::int64_t stored =
        format.compressed() ? index_->largest_chunk(id) : rows * format.row_bytes();
    storage_.max_encoded_bytes = std::max(storage_.max_encoded_bytes, stored);
    storage_.max_decoded_bytes =
        std::max(storage_.max_decoded_bytes, rows * decoded_row_bytes(format));
    storage_.unit_columns = common_unit(storage_.unit_columns, format.chunk_columns(),
                                        format.frame.width * format.interleave());
    if (format.compressed()) {
      storage_.unit_rows = common_unit(storage_.unit_rows, rows, format.frame.height);
    }
  }

  void list_chunks(const PageFormat& format, Segment segment, std::int64_t plane,
                   const Window& window, std::vector<Segment>& segments) const {
    const std::int64_t across = format.chunks_across();
    const std::int64_t top = window.first_row / format.chunk_height;
    const std::int64_t bottom = window.last_row() / format.chunk_height;
    const std::int64_t left = window.first_column / segment.columns;
    const std::int64_t right = (window.first_column + window.columns - 1) / segment.columns;
    const std::int64_t first = (plane * format.chunks_down() + top) * across;
    std::vector<Chunk> chunks;
    index_->get_chunks(static_cast<PageId>(segment.page), first, (bottom - top + 1) * across,
                       chunks);

    const Codec codec = segment.encoding.codec;
    const Codec sparse_codec = format.fill == 0 ? Codec::kZeros : Codec::kOther;
    for (std::int64_t down = top; down <= bottom; ++down) {
      const std::size_t listed = segments.size();
      for (std::int64_t along = left; along <= right; ++along) {
        segment.index = first + (down - top) * across + along;
        const Chunk& chunk = chunks[segment.index - first];
        const bool compressed = format.compressed() && !chunk.is_sparse();
        segment.first_row = down * format.chunk_height;
        segment.first_column = along * segment.columns;
        segment.rows = compressed ? format.rows_stored(down) : format.rows_inside(down);
        segment.offset = chunk.offset;
        segment.byte_count =
            compressed || chunk.is_sparse() ? chunk.byte_count : segment.rows * segment.row_stride;
        segment.encoding.codec = chunk.is_sparse() ? sparse_codec : codec;
        append(format, segment, window, segments);
      }
      // The pieces of tiles that lie side by side must come in ascending rows too.
      const auto band = std::span(segments).subspan(listed);
      if (!std::ranges::is_sorted(band, {}, &Segment::first_row)) {
        std::ranges::stable_sort(band, {}, &Segment::first_row);
      }
    }
  }

  /// Appends a chunk whole, or the pieces of it that the window wants.
  void append(const PageFormat& format, const Segment& chunk, const Window& window,
              std::vector<Segment>& segments) const {
    const bool sparse = chunk.byte_count == 0;
    if ((format.compressed() && !sparse) || chunk.is_plain(size_of(info_.dtype))) {
      segments.push_back(chunk);
      return;
    }
    const std::int64_t end = std::min(chunk.first_row + chunk.rows, window.last_row() + 1);
    const std::int64_t most = window.row_step == 1 ? piece_rows(format) : 1;
    const std::int64_t skipped = std::max<std::int64_t>(chunk.first_row - window.first_row, 0);
    for (std::int64_t row = window.first_row + round_up(skipped, window.row_step); row < end;
         row += most * window.row_step) {
      Segment& piece = segments.emplace_back(chunk);
      piece.first_row = row;
      piece.rows = std::min(most, end - row);
      if (sparse) continue;
      piece.offset += (row - chunk.first_row) * chunk.row_stride;
      piece.byte_count = piece.rows * chunk.row_stride;
    }
  }

  /// Gives little-endian samples that are still packed.
  void decode_samples(const PageFormat& format, const Segment& segment, std::span<std::byte> stored,
                      std::span<std::byte> samples) const {
    const auto reverse_bits = [&] {
      if (!format.reversed_bits) return;
      TIFFReverseBits(reinterpret_cast<std::uint8_t*>(stored.data()), std::ssize(stored));
    };
    reverse_bits();
    Decompressed outcome = Decompressed::kDone;
    if (format.compressed()) {
      outcome = decompress(format.compression, stored, samples);
    } else {
      std::memmove(samples.data(), stored.data(), samples.size());
    }
    if (outcome == Decompressed::kDone) {
      restore_samples(format, samples);
      return;
    }
    const auto id = static_cast<PageId>(segment.page);
    std::string problem =
        fmt::format("its {} data is invalid or truncated", name_of(format.compression));
    if (outcome == Decompressed::kLeftToLibtiff) {
      // libtiff wants the bits as they are stored.
      reverse_bits();
      problem = decoder_->decode(id, segment.index, stored, samples);
      if (problem.empty()) return;
    }
    fail(ErrorCode::kBadData, "{} is damaged: page {}, {} {}: {}",
         index_->files().path(segment.file), index_->page(id).number, format.chunk_noun(),
         segment.index, problem);
  }

  std::shared_ptr<const PageIndex> index_;
  std::shared_ptr<const LibtiffDecoder> decoder_;
  std::vector<PageId> pages_;
  SeriesInfo info_;
  Storage storage_;
};

}  // namespace

void PageSeries::drop_unit_axes() {
  std::size_t kept = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    axes[kept] = axes[axis];
    shape[kept++] = shape[axis];
  }
  axes.resize(kept);
  shape.resize(kept);
}

void check_supported(const PageIndex& index, PageId page) {
  const std::string& unsupported = index.format(page).unsupported;
  if (unsupported.empty()) return;
  fail(ErrorCode::kUnsupported, "{}: page {} has {}, which restride does not read",
       index.files().path(index.page(page).file), index.page(page).number, unsupported);
}

std::shared_ptr<const Source> make_source(std::shared_ptr<const PageIndex> index,
                                          std::shared_ptr<const LibtiffDecoder> decoder,
                                          PageSeries series) {
  return std::make_shared<TiffSource>(std::move(index), std::move(decoder), std::move(series));
}

}  // namespace restride::tiff
