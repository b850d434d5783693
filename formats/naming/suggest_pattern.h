#pragma once

#include <string>

#include "formats/naming/find_layout.h"

namespace restride::naming {

/// A pattern that gives each file that it matches a plane of its own, or nothing if the names hold
/// no more than one running number. It avoids the letters of the files' `own_axes`.
std::string suggest_pattern(const ExpandedInputs& inputs, std::string_view own_axes,
                            const LayoutRules& rules);

}  // namespace restride::naming
