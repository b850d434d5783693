#pragma once

#include <memory>

#include "formats/output_options.h"
#include "restride/receiver.h"

namespace restride {

/// One uncompressed .npy member per array, with what scipy.sparse.load_npz needs beside a CSR's.
std::unique_ptr<Receiver> make_npz_writer(const OutputOptions& options);

}  // namespace restride
