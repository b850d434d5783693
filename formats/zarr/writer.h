#pragma once

#include <memory>

#include "array/sink.h"
#include "formats/output_options.h"

namespace restride {

/// A Zarr v3 array, and an OME-Zarr 0.5 image with such an array as its one level.
std::unique_ptr<Sink> make_zarr_writer(const OutputOptions& options);
std::unique_ptr<Sink> make_ome_zarr_writer(const OutputOptions& options);

}  // namespace restride
