// Headerless dumps. Their size is the only check on the layout that the user gives, so it is
// strict.

#include <algorithm>

#include "base/box.h"
#include "base/fail.h"
#include "base/heap_bytes.h"
#include "base/text.h"
#include "formats/array_source.h"
#include "formats/read_ahead.h"

namespace restride {
namespace {

struct RawGeometry {
  std::int64_t row_bytes = 0;
  std::int64_t pitch = 0;
  std::int64_t frame_rows = 0;
  std::int64_t rows = 0;
};

RawGeometry measure(const RawLayout& layout) {
  const std::vector<std::int64_t>& shape = layout.shape;
  if (shape.empty() || shape.size() > kMaxRank || std::ranges::min(shape) < 1) {
    fail(ErrorCode::kInvalidRequest, "--raw-shape needs 1 to {} sizes above 0", kMaxRank);
  }
  if (layout.offset < 0) fail(ErrorCode::kInvalidRequest, "--raw-offset cannot be negative");
  const std::int64_t row_bytes = checked_product(shape.back(), size_of(layout.dtype));
  if (layout.pitch != 0 && layout.pitch < row_bytes) {
    fail(ErrorCode::kInvalidRequest, "--raw-pitch {} is less than a row's {} bytes", layout.pitch,
         row_bytes);
  }
  return {row_bytes, layout.pitch == 0 ? row_bytes : layout.pitch,
          shape.size() > 1 ? shape[shape.size() - 2] : 1, volume(shape) / shape.back()};
}

/// The rows to take from one file, whose last row may lack its padding.
std::int64_t count_rows(Opening& opening, std::int64_t file, const RawLayout& layout,
                        const RawGeometry& geometry, bool any_length) {
  const std::string& path = opening.files->path(file);
  const std::int64_t size = opening.files->size(file);
  if (size == 0) fail(ErrorCode::kBadData, "{} is empty", path);
  const std::int64_t needed = checked_product(geometry.rows, geometry.pitch);
  const std::int64_t available = std::max<std::int64_t>(size - layout.offset, 0);
  const std::int64_t padding = geometry.pitch - geometry.row_bytes;
  const std::int64_t frames = (available + padding) / geometry.pitch / geometry.frame_rows;
  const std::int64_t rows = frames * geometry.frame_rows;
  const bool exact = rows > 0 && (available == rows * geometry.pitch ||
                                  available + padding == rows * geometry.pitch);
  if (exact && (any_length || rows == geometry.rows)) return rows;
  if (any_length) {
    fail(ErrorCode::kBadData,
         "{} has {} bytes after the offset: not a whole number of {}-byte frames", path, available,
         geometry.frame_rows * geometry.pitch);
  }
  if (opening.options.salvage && rows > 0 && rows < geometry.rows) {
    opening.warnings.add("{} is truncated: salvaged {} whole frames of {}", path, frames,
                         geometry.rows / geometry.frame_rows);
    return rows;
  }
  fail(ErrorCode::kBadData,
       "{} is {}: {} {} with a pitch of {} needs {} bytes after the offset of {}, and it has {}",
       path, available < needed ? "truncated, or the layout is wrong" : "larger than its layout",
       format_shape(layout.shape), name_of(layout.dtype), geometry.pitch, needed, layout.offset,
       available);
}

std::vector<std::int64_t> joined_shape(const RawLayout& layout, const RawGeometry& geometry,
                                       const std::vector<RowRun>& runs) {
  std::vector<std::int64_t> shape = layout.shape;
  std::int64_t rows = 0;
  for (const RowRun& run : runs) rows += run.rows;
  if (rows == geometry.rows) return shape;
  if (shape.size() < 3) shape.insert(shape.begin(), 1);
  const std::int64_t rows_per_step = geometry.rows / shape[0];
  if (rows % rows_per_step != 0)
    return {rows / geometry.frame_rows, geometry.frame_rows, shape.back()};
  shape[0] = rows / rows_per_step;
  return shape;
}

}  // namespace

Dataset open_raw_files(Opening& opening, const RawLayout& layout, bool any_length) {
  if (opening.options.join != 0) {
    fail(ErrorCode::kInvalidRequest, "--join needs labelled axes, which raw files do not have");
  }
  const RawGeometry geometry = measure(layout);
  std::vector<RowRun> runs;
  for (const std::int64_t rows : read_each_input(opening, [&](Opening&part, std::int64_t file) {
         return count_rows(part, file, layout, geometry, any_length);
       })) {
    runs.push_back({std::ssize(runs), layout.offset, rows, geometry.pitch});
  }
  const SeriesInfo info = describe_array(layout.dtype, joined_shape(layout, geometry, runs));
  return {.info = {.dialect = "raw", .series = {info}},
          .index_bytes = heap_bytes(runs),
          .series = {make_array_source(opening.files, info, {}, std::move(runs))}};
}

}  // namespace restride
