#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "array/source.h"
#include "store/file_table.h"

namespace restride {

/// Evenly spaced rows in one file.
struct RowRun {
  std::int64_t file = 0;
  std::int64_t offset = 0;
  std::int64_t rows = 0;
  std::int64_t row_stride = 0;
  bool big_endian = false;
};

/// A series with the axes of an unlabelled array: X, YX, IYX, IJYX and so on.
SeriesInfo describe_array(DType dtype, std::vector<std::int64_t> shape);

/// An uncompressed array whose rows, in stored order, are those of `runs` in turn.
std::shared_ptr<const Source> make_array_source(std::shared_ptr<const FileTable> files,
                                                SeriesInfo info, const Storage& storage,
                                                std::vector<RowRun> runs);

}  // namespace restride
