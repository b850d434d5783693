#pragma once

#include <optional>

#include "formats/naming/layout.h"
#include "formats/naming/pattern.h"
#include "store/paths.h"

namespace restride::naming {

struct LayoutRules {
  bool allow_gaps = false;
  std::int64_t most_cells = 0;
};

/// Where the pattern puts each input. Throws kNotFound if it matches none.
Layout layout_by_pattern(const Pattern& pattern, const ExpandedInputs& inputs,
                         const LayoutRules& rules);

/// Where the first scheme that knows these names puts each input. Nothing if none does, or if the
/// names would neither give an axis or a series nor change which files are read.
std::optional<Layout> layout_by_scheme(const ExpandedInputs& inputs, const LayoutRules& rules);

}  // namespace restride::naming
