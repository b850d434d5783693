#pragma once

#include "base/box.h"
#include "formats/output_options.h"
#include "restride/info.h"

namespace restride {

/// A chunk is what a reader decodes at once, and a shard is one file of chunks.
struct ZarrChunking {
  Dims chunk;
  /// Chunks along each axis of a shard.
  Dims per_shard;

  Dims shard() const;
};

/// Follows `options.chunks` and fills in the rest. Throws kInvalidRequest if they do not fit.
ZarrChunking choose_chunking(const ArrayInfo& array, const OutputOptions& options);

}  // namespace restride
