#pragma once

#include <memory>

#include "array/sink.h"
#include "formats/output_options.h"

namespace restride {

/// Uncompressed pages are one contiguous array, and compressed ones are written strip by strip.
std::unique_ptr<Sink> make_tiff_writer(const OutputOptions& options);

}  // namespace restride
