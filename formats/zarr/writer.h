#pragma once

#include <memory>

#include "array/sink.h"
#include "formats/output_options.h"

namespace restride {

/// A Zarr v3 array, and an OME-Zarr 0.5 image with such an array as its one level.
std::unique_ptr<Sink> make_zarr_sink(const OutputOptions& options);
std::unique_ptr<Sink> make_ome_zarr_sink(const OutputOptions& options);

void check_zarr_options(const OutputOptions& options);
void check_zarr_array(const OutputOptions& options, const ArrayInfo& array);
void check_ome_zarr_array(const OutputOptions& options, const ArrayInfo& array);

}  // namespace restride
