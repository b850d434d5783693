#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "array/sink.h"
#include "formats/output_options.h"
#include "store/staged_output.h"

namespace restride {

/// Writes all of a file but its one array's bytes, and returns where they go.
using LayOutFile =
    std::function<std::int64_t(const OutputOptions&, const StagedOutput&, const ArrayInfo&)>;

/// Throws kInvalidRequest for an array that the format cannot hold.
using CheckArray = void (*)(const OutputOptions&, const ArrayInfo&);

/// For any format that keeps an array in one piece. It takes the bytes in any order.
std::unique_ptr<Sink> make_contiguous_writer(const OutputOptions& options, LayOutFile lay_out,
                                             CheckArray check = nullptr);

/// One array's bytes after a header, or alone. Files take any order, streams ascending bytes.
std::unique_ptr<Sink> make_npy_writer(const OutputOptions& options);
std::unique_ptr<Sink> make_raw_writer(const OutputOptions& options);

}  // namespace restride
