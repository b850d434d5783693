#pragma once

#include <string>
#include <vector>

namespace restride {

/// Where most of a folder's files are one numbered sequence, throws kAmbiguousInput naming any file
/// outside it, or the files around a skipped or repeated number.
void check_numbering(const std::vector<std::string>& paths);

}  // namespace restride
