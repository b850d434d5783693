#pragma once

#include <memory>

#include "array/sink.h"
#include "formats/output_options.h"

namespace restride {

/// An HDF5 file with one contiguous dataset.
std::unique_ptr<Sink> make_h5_writer(const OutputOptions& options);

}  // namespace restride
