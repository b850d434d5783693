#pragma once

#include <memory>

#include "array/source.h"

namespace restride {

struct PatternStorage {
  bool column_major = false;
  /// 0 for one plain chunk a plane.
  std::int64_t tile_rows = 0;
  std::int64_t tile_planes = 1;
  std::int64_t tile_columns = 0;
};

/// A series of small whole numbers that depend only on their indices, however it is stored. Nothing
/// is held, so it may have any size.
std::shared_ptr<const Source> make_pattern_source(const SeriesInfo& info, PatternStorage stored);

}  // namespace restride
