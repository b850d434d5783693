// Zeiss SmartSEM: a private tag of lines. First come bare numbers in SI units, and then each
// setting's key, followed by a line of "label = value unit".

#include "base/literal.h"
#include "formats/tiff/dialects/instrument_sizes.h"

namespace restride::tiff {

std::vector<PixelSize> zeiss_sem_pixel_sizes(ScannedFile& file) {
  // The fourth number is the pixel size of an image this wide, whatever was stored. So is
  // AP_PIXEL_SIZE, and older versions have no other.
  constexpr int kSizeLine = 3;
  constexpr double kDisplayWidth = 1024;
  const std::string header = file.reader.optional_text(file.first, Tag::kZeissSem);
  double size = 0;
  std::string_view rest = header;
  for (int number = 0; !rest.empty(); ++number) {
    const std::string_view line = trim(take_until(rest, '\n'));
    if (number == kSizeLine) {
      size = to_real(line).value_or(0) * kDisplayWidth / file.reader.real(file.first, Tag::kWidth);
    }
    if (line != "AP_IMAGE_PIXEL_SIZE") continue;
    std::string_view setting = take_until(rest, '\n');
    take_until(setting, '=');
    if (const double stated = to_meters(setting); stated > 0) size = stated;
    break;
  }
  return sizes_from_meters(size, size);
}

}  // namespace restride::tiff
