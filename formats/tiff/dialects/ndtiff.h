#pragma once

#include <vector>

#include "formats/tiff/dialects/dialect.h"

namespace restride::tiff {

bool is_ndtiff_part(const FileStack& stack);

/// A stack for each data set that these parts belong to, with a series for each position.
std::vector<FileStack> arrange_ndtiff(const Context& context,
                                      const std::vector<const FileStack*>& parts,
                                      Warnings& warnings);

}  // namespace restride::tiff
