#include "formats/tiff/arrange.h"
#include "formats/tiff/dialects/ome.h"

namespace restride::tiff {

std::optional<std::vector<FileStack>> arrange_by_headers(const Context& context,
                                                         const std::vector<FileStack>& stacks,
                                                         Warnings& warnings) {
  return arrange_repaired_ome(context, stacks, warnings);
}

}  // namespace restride::tiff
