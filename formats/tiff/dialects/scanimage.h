#pragma once

#include <vector>

#include "formats/tiff/dialects/dialect.h"

namespace restride::tiff {

/// Whether the header of this stack says where its pages lie in an acquisition.
bool is_scanimage_part(const FileStack& stack);

/// A stack of one series for each acquisition that these parts hold.
std::vector<FileStack> arrange_scanimage(const Context& context,
                                         const std::vector<const FileStack*>& parts,
                                         Warnings& warnings);

}  // namespace restride::tiff
