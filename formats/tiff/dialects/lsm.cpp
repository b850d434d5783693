// Zeiss LSM: a thumbnail follows each frame, channels are samples, and a private tag has the sizes.
// The scan deals with its departures from TIFF.

#include "base/fail.h"
#include "formats/tiff/dialects/dialect.h"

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
  kInterval = 112,
  kPositions = 264,
  kTiles = 268,
};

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
  label_frames(context, file, stack, "IITZ",
               {count(kTiles), count(kPositions), count(kTimes), count(kSlices)});
  if (!stack.series.empty() && context.index.format(file.frames[0]).frame.planar) {
    stack.series[0].planar_axis = 'C';
  }
  return stack;
}

}  // namespace restride::tiff
