#pragma once

#include <memory>

#include "formats/output/output_options.h"
#include "restride/receiver.h"

namespace restride {

/// One array's bytes after a header, or alone. Files take any order, streams ascending bytes.
std::unique_ptr<Receiver> make_npy_writer(const OutputOptions& options);
std::unique_ptr<Receiver> make_raw_writer(const OutputOptions& options);

}  // namespace restride
