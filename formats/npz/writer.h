#pragma once

#include <memory>

#include "array/sink.h"
#include "formats/output_options.h"

namespace restride {

/// One uncompressed .npy member per array, with what scipy.sparse.load_npz needs beside a CSR's.
std::unique_ptr<Sink> make_npz_writer(const OutputOptions& options);

}  // namespace restride
