#include "formats/array_source.h"

#include <algorithm>

#include "base/fail.h"
#include "formats/opening.h"

namespace restride {
namespace {

/// Its two dimensions are rows and columns, and each run is one plain chunk.
class ArraySource final : public Source {
 public:
  ArraySource(std::shared_ptr<const FileTable> files, SeriesInfo info, StoredOrder order,
              std::vector<RowRun> runs)
      : files_(std::move(files)), runs_(std::move(runs)) {
    AxisList axes = first_axes(info.shape.size());
    if (order.column_major) std::reverse(axes.begin() + order.outer_axes, axes.end());
    spec_ = ArraySpec::plain(std::move(info), axes, AxisList{1});
    spec_.cost = files_->cost();
    std::int64_t rows = 0;
    for (const RowRun& run : runs_) run_ends_.push_back(rows += run.rows);
  }

  const ArraySpec& spec() const override { return spec_; }
  const FileSet& files() const override { return *files_; }

  void list_chunks(const Region& region, const Visitor& visit) const override {
    const Lattice rows = region.along(0);
    for (std::int64_t position = 0; position < rows.size();) {
      const auto end = std::ranges::upper_bound(run_ends_, rows[position]);
      const RowRun& run = runs_[end - run_ends_.begin()];
      const StoredRange range{run.offset, run.rows * run.row_stride};
      ChunkRun chunk = plain_chunk({{*end - run.rows, 0}, {run.rows, spec_.stored_shape[1]}},
                                   spec_.element_size(), range);
      chunk.file = run.file;
      chunk.row_stride = run.row_stride;
      chunk.encoding.big_endian = run.big_endian;
      visit(chunk);
      position = rows.count_below(*end);
    }
  }

 private:
  std::shared_ptr<const FileTable> files_;
  ArraySpec spec_;
  std::vector<RowRun> runs_;
  std::vector<std::int64_t> run_ends_;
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
                                                SeriesInfo info, StoredOrder order,
                                                std::vector<RowRun> runs) {
  return std::make_shared<ArraySource>(std::move(files), std::move(info), order, std::move(runs));
}

}  // namespace restride
