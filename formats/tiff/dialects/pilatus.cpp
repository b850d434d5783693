// Dectris's Pilatus: a description with lines such as "# Pixel_size 172e-6 m x 172e-6 m".

#include "base/literal.h"
#include "formats/tiff/dialects/instrument_sizes.h"

namespace restride::tiff {

std::vector<PixelSize> pilatus_pixel_sizes(ScannedFile& file) {
  constexpr std::string_view kKey = "# Pixel_size";
  const std::size_t start = file.description.find(kKey);
  if (start == std::string::npos) return {};
  std::string_view rest = std::string_view(file.description).substr(start + kKey.size());
  std::string_view line = take_until(rest, '\n');
  if (line.starts_with(':') || line.starts_with('=')) line.remove_prefix(1);
  const double width = to_meters(take_until(line, 'x'));
  return sizes_from_meters(width, to_meters(line));
}

}  // namespace restride::tiff
