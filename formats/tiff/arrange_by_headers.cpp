#include "formats/tiff/arrange.h"

namespace restride::tiff {

std::optional<std::vector<FileStack>> arrange_by_headers(const Context&,
                                                         const std::vector<FileStack>&, Warnings&) {
  return std::nullopt;
}

}  // namespace restride::tiff
