#pragma once

#include <memory>

#include "array/sink.h"
#include "formats/output_options.h"

namespace restride {

/// A MAT file, of version 5 or 7.3, with one uncompressed variable. The array is column-major.
std::unique_ptr<Sink> make_mat_writer(const OutputOptions& options);

}  // namespace restride
