#include "formats/tiff/arrange.h"

namespace restride::tiff {

std::optional<Combined> arrange_by_names(const Context&, const std::vector<FileStack>&, Warnings&) {
  return std::nullopt;
}

}  // namespace restride::tiff
