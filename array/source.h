#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "restride/info.h"

namespace restride {

enum class Codec : std::uint8_t {
  kNone,
  kZeros,  ///< A sparse tile: nothing is stored.
  kLzw,
  kOther,  ///< Anything that only Source::decode understands, reversed bit order included.
};

struct Encoding {
  Codec codec = Codec::kNone;
  /// TIFF's: 1 none, 2 horizontal differences, 3 floating point.
  std::uint8_t predictor = 1;
  /// Per stored sample. Fewer than the element has means packed, high bit first, rows padded to a
  /// byte.
  std::uint8_t bits = 0;
  bool big_endian = false;
  /// Interleaved samples per pixel: the predictor's distance.
  std::uint16_t samples = 1;
};

/// A strip, tile or other rectangle of one plane that is stored as one byte range. Columns count
/// elements, so interleaved samples are columns. A tile may overhang the plane.
struct Segment {
  std::int64_t file = 0;
  std::int64_t offset = 0;
  std::int64_t byte_count = 0;
  std::int64_t first_row = 0;
  std::int64_t rows = 0;
  std::int64_t first_column = 0;
  std::int64_t columns = 0;
  /// For plain segments: bytes from one stored row to the next.
  std::int64_t row_stride = 0;
  Encoding encoding;
  /// The source's own, to find its decoder and to name the segment in errors.
  std::int64_t page = 0;
  std::int64_t index = 0;

  /// A plain segment needs at most a byte swap, so the engine reads just the parts that it wants
  /// and never asks the source to decode it.
  bool is_plain(std::int64_t element_size) const {
    return encoding.codec == Codec::kNone && encoding.predictor == 1 &&
           encoding.bits == 8 * element_size;
  }
};

/// Rows `first_row + k * row_step` for k below `rows`, and a range of columns. The step is
/// positive.
struct Window {
  std::int64_t first_row = 0;
  std::int64_t rows = 0;
  std::int64_t row_step = 1;
  std::int64_t first_column = 0;
  std::int64_t columns = 0;

  std::int64_t last_row() const { return first_row + (rows - 1) * row_step; }
};

/// How a series is stored: as planes of rows of columns. In stored order, the last `column_axes`
/// axes form the columns, the axis before them (if any) the rows, and the rest number the planes in
/// row-major order. So IYXS has two column axes, and ISYX has one, with I x S planes.
struct Storage {
  int column_axes = 1;
  /// The axes are stored in reverse order, as in a Fortran-order array.
  bool column_major = false;
  /// With `column_major`: this many leading axes stay slowest, and only the rest are reversed.
  /// Several Fortran-order files stacked along `I` have one.
  int outer_axes = 0;
  /// Cutting any plane at multiples of these splits no segment that must be decoded whole.
  /// Both are 1 when every segment is plain.
  std::int64_t unit_rows = 1;
  std::int64_t unit_columns = 1;
  /// The largest stored and decoded sizes among segments that are not plain; 0 when there are none.
  std::int64_t max_encoded_bytes = 0;
  std::int64_t max_decoded_bytes = 0;
  /// That of the first stored segment, for choosing where to decode.
  Encoding typical;
};

/// The pixels of one series. Every call is thread-safe.
class Source {
 public:
  virtual ~Source() = default;
  virtual const SeriesInfo& info() const = 0;
  virtual const Storage& storage() const = 0;

  /// Appends segments that together cover the window, without overlap, in ascending rows. They may
  /// cover more; the engine skips those that hold no wanted row.
  virtual void list_segments(std::int64_t plane, const Window& window,
                             std::vector<Segment>& segments) const = 0;

  /// Reads stored bytes of `Segment::file`.
  virtual void read(std::int64_t file, std::int64_t offset, std::span<std::byte> bytes) const = 0;

  /// Decodes a segment's stored bytes, which it may alter, to dense little-endian elements:
  /// `rows` x `columns` of them. Damage throws kBadData naming the file, page and strip.
  virtual void decode(const Segment& segment, std::span<std::byte> stored,
                      std::span<std::byte> pixels) const = 0;
};

/// One item of a ragged or padded packing.
struct ItemRef {
  static constexpr std::int64_t kWholeSeries = -1;
  std::int64_t series = 0;
  /// Counts frames (YX, YXS or SYX) in row-major order of the series' other axes.
  std::int64_t frame = kWholeSeries;
};

/// An opened input.
struct Dataset {
  StackInfo info;
  /// About how much memory all of this holds.
  std::int64_t index_bytes = 0;
  /// Parallel to `info.series`. Any further ones serve only `items`: the files of a stack of
  /// arrays.
  std::vector<std::shared_ptr<const Source>> series;
  /// The items in input order. Empty stands for every frame of each series in turn.
  std::vector<ItemRef> items;
};

}  // namespace restride
