#include "formats/array_source.h"

#include <algorithm>

#include "base/fail.h"
#include "formats/opening.h"

namespace restride {
namespace {

class ArraySource final : public Source {
 public:
  ArraySource(std::shared_ptr<const FileTable> files, SeriesInfo info, const Storage& storage,
              std::vector<RowRun> runs)
      : files_(std::move(files)),
        info_(std::move(info)),
        storage_(storage),
        runs_(std::move(runs)) {
    std::vector<std::int64_t> stored = info_.shape;
    if (storage_.column_major) std::reverse(stored.begin() + storage_.outer_axes, stored.end());
    columns_ = stored.back();
    plane_rows_ = stored.size() > 1 ? stored[stored.size() - 2] : 1;
    storage_.typical = encoding_of(runs_[0]);
    std::int64_t rows = 0;
    for (const RowRun& run : runs_) run_ends_.push_back(rows += run.rows);
  }

  const SeriesInfo& info() const override { return info_; }
  const Storage& storage() const override { return storage_; }

  void list_segments(std::int64_t plane, const Window& window,
                     std::vector<Segment>& segments) const override {
    if (window.rows == 0 || window.columns == 0) return;
    const std::int64_t plane_start = plane * plane_rows_;
    const std::int64_t end = plane_start + window.last_row() + 1;
    std::int64_t row = plane_start + window.first_row;
    for (auto index = std::ranges::upper_bound(run_ends_, row) - run_ends_.begin(); row < end;
         ++index) {
      const RowRun& run = runs_[index];
      const std::int64_t rows = std::min(end, run_ends_[index]) - row;
      if (rows == 0) continue;
      const std::int64_t skipped = row - (run_ends_[index] - run.rows);
      segments.push_back(
          {.file = run.file,
           .offset = run.offset + skipped * run.row_stride,
           .byte_count = (rows - 1) * run.row_stride + columns_ * size_of(info_.dtype),
           .first_row = row - plane_start,
           .rows = rows,
           .columns = columns_,
           .row_stride = run.row_stride,
           .encoding = encoding_of(run),
           .page = plane});
      row += rows;
    }
  }

  void read(std::int64_t file, std::int64_t offset, std::span<std::byte> bytes) const override {
    files_->read(file, offset, bytes);
  }

  void decode(const Segment& segment, std::span<std::byte> /*stored*/,
              std::span<std::byte> /*pixels*/) const override {
    fail(ErrorCode::kInternal, "{} has only plain segments", files_->path(segment.file));
  }

 private:
  Encoding encoding_of(const RowRun& run) const {
    return {.bits = static_cast<std::uint8_t>(info_.bit_depth), .big_endian = run.big_endian};
  }

  std::shared_ptr<const FileTable> files_;
  SeriesInfo info_;
  Storage storage_;
  std::vector<RowRun> runs_;
  std::vector<std::int64_t> run_ends_;
  std::int64_t columns_ = 0;
  std::int64_t plane_rows_ = 0;
};

}  // namespace

SeriesInfo describe_array(DType dtype, std::vector<std::int64_t> shape) {
  const std::size_t rank = shape.size();
  return {.dtype = dtype,
          .shape = std::move(shape),
          .axes = rank == 1 ? "X" : fmt::format("{}YX", kUnlabelledAxes.substr(0, rank - 2)),
          .bit_depth = static_cast<int>(8 * size_of(dtype))};
}

std::shared_ptr<const Source> make_array_source(std::shared_ptr<const FileTable> files,
                                                SeriesInfo info, const Storage& storage,
                                                std::vector<RowRun> runs) {
  return std::make_shared<ArraySource>(std::move(files), std::move(info), storage, std::move(runs));
}

}  // namespace restride
