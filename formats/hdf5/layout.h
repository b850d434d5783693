#pragma once

#include <cstdint>
#include <string>

#include "restride/info.h"
#include "store/staged_output.h"

namespace restride {

struct Hdf5Dataset {
  /// Groups along the way are made.
  std::string path;
  /// If not empty, the file is a MAT 7.3 file: it starts with room for that header, and the dataset
  /// has this class and at least two axes.
  std::string matlab_class;
};

/// Makes the output an HDF5 file with one contiguous dataset, complete but for its values, and
/// returns where they go. Its dimensions are the array's in memory order. Any thread may call this.
std::int64_t lay_out_hdf5(const StagedOutput& output, const ArrayInfo& array,
                          const Hdf5Dataset& dataset);

}  // namespace restride
