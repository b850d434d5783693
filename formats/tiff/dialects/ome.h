#pragma once

#include <optional>
#include <vector>

#include "formats/tiff/dialects/dialect.h"
#include "formats/tiff/dialects/ome_set.h"

namespace restride::tiff {

/// Indexes the rest of a set's files and places their pages. `opened` is the file that led to the
/// set; null for a companion. Nothing if the set's document does not account for a lone file.
std::optional<FileStack> read_ome(Context& context, const OmeSet& set, ScannedFile* opened);

/// For `auto`: the stacks with their `repaired_series` in place. Nothing if none has any.
std::optional<std::vector<FileStack>> arrange_repaired_ome(const Context& context,
                                                           const std::vector<FileStack>& stacks,
                                                           Warnings& warnings);

}  // namespace restride::tiff
