#pragma once

#include <memory>

#include "formats/output_options.h"
#include "restride/receiver.h"

namespace restride {

/// An HDF5 file with one contiguous dataset.
std::unique_ptr<Receiver> make_h5_writer(const OutputOptions& options);

void check_h5_options(const OutputOptions& options);

}  // namespace restride
