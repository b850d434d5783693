// Zeiss LSM: a thumbnail follows each frame, channels are samples, and a private tag has the sizes.
// The scan deals with its departures from TIFF.

#include <algorithm>

#include "base/fail.h"
#include "base/literal.h"
#include "formats/tiff/dialects/header.h"

namespace restride::tiff {
namespace {

/// Offsets of the fields in the private tag.
enum LsmField : std::int64_t {
  kRecordSize = 4,
  kSlices = 16,
  kTimes = 24,
  kVoxelX = 40,
  kVoxelY = 48,
  kVoxelZ = 56,
  kOriginX = 64,
  kOriginY = 72,
  kOriginZ = 80,
  kScanType = 88,
  kChannelTable = 108,
  kInterval = 112,
  kPositions = 264,
  kTiles = 268,
};

/// What a page's rows are in each type of scan.
char lsm_row_axis(std::int64_t scan_type) {
  // Stack, x-z, line, plane in time, x-z in time, means of regions, stack in time, spline, and the
  // spline's x-z plane, that in time, and a point.
  constexpr std::string_view kAxes = "YZTYZTYYZZT";
  return scan_type < std::ssize(kAxes) ? kAxes[scan_type] : 'Y';
}

/// The table has its size, the numbers of colours and of names, and their offsets within it.
std::vector<Channel> read_lsm_channels(Reader& reader, std::int64_t table, std::int64_t count) {
  constexpr std::int64_t kLargestTable = 1 << 16;
  if (table < 8 || table + 24 > reader.size()) return {};
  const auto field = [&](std::int64_t number) { return reader.number_at(table + 4 * number, 4); };
  const std::int64_t size = std::min({field(0), reader.size() - table, kLargestTable});
  if (field(1) < count || field(3) + 4 * count > size) return {};
  const std::string bytes = reader.text_at(table, size);
  std::string_view names = std::string_view(bytes).substr(std::min(field(4), size));
  std::vector<Channel> channels;
  for (std::int64_t number = 0; number < count; ++number) {
    const auto level = [&](std::int64_t at) {
      return static_cast<unsigned char>(bytes[field(3) + 4 * number + at]);
    };
    // Each name follows its length, and ends in a NUL.
    names.remove_prefix(std::min<std::size_t>(4, names.size()));
    channels.push_back({number < field(2) ? header_text(take_until(names, '\0')) : "",
                        color_text(level(0), level(1), level(2))});
  }
  return channels;
}

}  // namespace

std::optional<FileStack> read_lsm(Context& context, ScannedFile& file) {
  const Entry* record = file.first.find(Tag::kLsmInfo);
  if (record == nullptr) return std::nullopt;
  FileStack stack = plain_stack(file, "lsm");
  if (file.damaged || record->count * record->size < kVoxelX) return stack;
  Reader& reader = file.reader;
  // Earlier versions have fewer fields.
  const std::int64_t size =
      std::min(record->count * record->size, reader.number_at(record->position + kRecordSize, 4));
  const auto count = [&](LsmField field) {
    return std::max<std::int64_t>(
        field + 4 > size ? 1 : reader.number_at(record->position + field, 4), 1);
  };
  const auto real = [&](LsmField field) {
    return field + 8 > size ? 0 : reader.double_at(record->position + field);
  };
  if (reader.size() >> 32 != 0 && count(kTimes) > 1 &&
      (count(kTiles) > 1 || count(kPositions) > 1)) {
    fail(ErrorCode::kUnsupported,
         "{} is an LSM file over 4 GiB with several positions and times, which restride does not "
         "read",
         file.path());
  }
  set_pixel_size(stack.pixel_sizes, 'X', real(kVoxelX) * 1e6, "um");
  set_pixel_size(stack.pixel_sizes, 'Y', real(kVoxelY) * 1e6, "um");
  set_pixel_size(stack.pixel_sizes, 'Z', real(kVoxelZ) * 1e6, "um");
  set_pixel_size(stack.pixel_sizes, 'T', real(kInterval), "s");
  set_origin(stack.origins, 'X', real(kOriginX) * 1e6);
  set_origin(stack.origins, 'Y', real(kOriginY) * 1e6);
  set_origin(stack.origins, 'Z', real(kOriginZ) * 1e6);
  const FrameType& frame = context.index.format(file.frames[0]).frame;
  stack.channels = read_lsm_channels(reader, count(kChannelTable), frame.samples);

  std::string axes = "IITZ";
  std::vector shape{count(kTiles), count(kPositions), count(kTimes), count(kSlices)};
  const char rows =
      kScanType + 2 > size ? 'Y' : lsm_row_axis(reader.number_at(record->position + kScanType, 2));
  if (rows != 'Y' && count_frames(shape) != std::ssize(file.frames)) {
    PageSeries scan = calibrated_series(stack, {kPositionAxis, kPositionAxis, 'T', 'Z'}, shape);
    scan.pages = file.frames;
    scan.planar_axis = frame.planar ? 'C' : 'S';
    scan.row_axis = rows;
    const std::int64_t lines = std::exchange(scan.shape[axes.find(rows)], 1);
    if (lines == frame.height && count_frames(scan.shape) == std::ssize(file.frames)) {
      clear_pixel_size(stack.pixel_sizes, 'Y');
      clear_pixel_size(scan.pixel_sizes, 'Y');
      read_header(stack, [&] {
        require_alike_frames(context.index, file.frames);
        return HeaderSeries{scan};
      });
      return stack;
    }
  }
  label_frames(context, file, stack, std::move(axes), std::move(shape));
  if (stack.series.empty()) return stack;
  if (frame.planar) stack.series[0].planar_axis = 'C';
  offer_positions(stack);
  return stack;
}

}  // namespace restride::tiff
