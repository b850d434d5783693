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

/// How an array's axes are stored.
struct StoredOrder {
  /// In reverse, as in a Fortran-order array.
  bool column_major = false;
  /// With `column_major`: this many leading axes stay slowest, and only the rest are reversed.
  /// Several Fortran-order files stacked along `I` have one.
  int outer_axes = 0;
};

/// A series with the axes of an unlabelled array: X, YX, IYX, IJYX and so on.
SeriesInfo describe_array(DType dtype, std::vector<std::int64_t> shape);

/// An uncompressed array whose rows, in stored order, are those of `runs` in turn.
std::shared_ptr<const Source> make_array_source(std::shared_ptr<const FileTable> files,
                                                SeriesInfo info, StoredOrder order,
                                                std::vector<RowRun> runs);

}  // namespace restride
