#pragma once

// Every JSON document that the writers store, so that one file pays for the library's header.

#include <string>

#include "array/sink.h"
#include "base/box.h"
#include "restride/info.h"

namespace restride {

/// The ImageDescription in tifffile's convention, with what restride adds under its own key.
std::string tiff_description(const ArrayInfo& array);

/// An array's zarr.json. An empty `shard` stands for none. OME-Zarr names axes in lower case.
std::string zarr_array_json(const ArrayInfo& array, const Dims& chunk, const Dims& shard,
                            const ChunkEncoding& stored, bool is_ome);

/// The zarr.json of an OME-Zarr 0.5 image whose one level is the array at `level_path`.
std::string ome_group_json(const ArrayInfo& array, const std::string& level_path);

}  // namespace restride
