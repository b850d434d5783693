#pragma once

#include <span>
#include <string>
#include <vector>

#include "formats/opening.h"

namespace restride {

/// Checks the names of inputs that nothing else puts in order. `placed` says, for each input, that
/// metadata does; it may be empty. Where most of a folder is one numbered sequence, a stray file or
/// a skipped or repeated number throws kAmbiguousInput, as does an order that is in doubt. Several
/// sequences, holes in a grid, and gaps in a glob or list give warnings.
void check_numbering(Opening& opening, const std::vector<bool>& placed = {});

}  // namespace restride
