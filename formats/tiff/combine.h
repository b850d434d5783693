#pragma once

#include <vector>

#include "array/dataset.h"
#include "formats/tiff/dialects/dialect.h"

namespace restride::tiff {

struct Combined {
  /// By first appearance.
  std::vector<PageSeries> series;
  /// Empty when there is one series.
  std::vector<ItemRef> items;
};

/// Joins or stacks what the files of a sequence hold, in order. What differs in frame type or in
/// labelled shape makes separate series. After a salvage, all frames lie along I.
Combined combine(const Context& context, std::vector<FileStack> stacks);

}  // namespace restride::tiff
