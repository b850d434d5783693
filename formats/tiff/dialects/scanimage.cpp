// ScanImage: plain pages. Its settings give the planned acquisition, which a file may hold any part
// of, so the user names the axes.

#include "formats/tiff/dialects/dialect.h"

namespace restride::tiff {

std::optional<FileStack> read_scanimage(Context& /*context*/, ScannedFile& file) {
  const std::string& description = file.description;
  if (description.starts_with("frameNumbers") || description.starts_with("state.") ||
      description.find("scanimage.") != std::string::npos) {
    return plain_stack(file, "scanimage");
  }
  return std::nullopt;
}

}  // namespace restride::tiff
