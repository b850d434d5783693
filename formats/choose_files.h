#pragma once

#include <memory>
#include <string>
#include <vector>

#include "formats/opening.h"

namespace restride {

/// Sets `opening.inputs` to the files that the INPUTs stand for, in the order to use and never
/// none. With a pattern, or a scheme that `auto` knows, it also sets `opening.layout`.
void choose_files(const std::vector<std::string>& inputs, Opening& opening);

}  // namespace restride
