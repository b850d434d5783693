#pragma once

#include <memory>

#include "formats/output_options.h"
#include "restride/receiver.h"

namespace restride {

/// A MAT file, of version 5 or 7.3, with one uncompressed variable. The array is column-major.
std::unique_ptr<Receiver> make_mat_writer(const OutputOptions& options);

void check_mat_options(const OutputOptions& options);
void check_mat_array(const OutputOptions& options, const ArrayInfo& array);

}  // namespace restride
