#pragma once

#include <string>

#include "restride/request.h"
#include "store/paths.h"

namespace restride::naming {

/// Puts the files in natural order, with signed and decimal numbers by value and GUIDs ignored.
/// `keep_order` keeps each INPUT's files in its place. Returns a file whose place is in doubt, or
/// nothing: that is an error only if no metadata, scheme or pattern places the file.
std::string order_files(ExpandedInputs& inputs, const ReadOptions& options);

/// Sorts `inputs.files` by these indices, and drops the files that are not among them.
void keep_files(ExpandedInputs& inputs, std::span<const std::uint32_t> order);

}  // namespace restride::naming
