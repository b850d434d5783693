#pragma once

#include "array/sink.h"
#include "formats/output_options.h"

namespace restride {

/// The codec and level that the options ask for, or else the format's `fallback`, on elements of
/// this type. Throws kInvalidRequest for a level that the codec lacks.
ChunkEncoding chosen_encoding(const OutputOptions& options, Codec fallback,
                              DType dtype = DType::kUint8);

}  // namespace restride
