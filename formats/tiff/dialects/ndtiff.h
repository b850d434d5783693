#pragma once

#include <set>
#include <string>
#include <vector>

#include "formats/tiff/dialects/dialect.h"

namespace restride::tiff {

bool is_ndtiff_part(const FileStack& stack);

/// Whether these are one data set's parts from the first, which has no number, with none skipped.
bool are_consecutive_ndtiff_parts(const std::set<std::string>& paths);

/// A stack for each data set that these parts belong to, with a series for each position.
std::vector<FileStack> arrange_ndtiff(const Context& context,
                                      const std::vector<const FileStack*>& parts,
                                      Warnings& warnings);

}  // namespace restride::tiff
