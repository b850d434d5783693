#pragma once

#include <memory>

#include "array/sink.h"
#include "formats/output_options.h"

namespace restride {

/// Uncompressed pages are one contiguous array.
std::unique_ptr<Receiver> make_plain_tiff_writer(const OutputOptions& options);

/// Compressed pages are written strip by strip. Null if the options ask for no compression.
std::unique_ptr<Sink> make_compressed_tiff_sink(const OutputOptions& options);

void check_tiff_options(const OutputOptions& options);
void check_tiff_array(const OutputOptions& options, const ArrayInfo& array);

}  // namespace restride
