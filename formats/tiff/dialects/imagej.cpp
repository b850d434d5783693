// ImageJ: lines of key=value in the first description. Stacks over 4 GB have one directory.

#include <algorithm>

#include "base/literal.h"
#include "formats/tiff/dialects/dialect.h"

namespace restride::tiff {
namespace {

class ImageJSettings {
 public:
  explicit ImageJSettings(std::string_view description) : description_(description) {}

  std::string_view text(std::string_view key, std::string_view absent = {}) const {
    for (std::string_view rest = description_; !rest.empty();) {
      std::string_view line = take_until(rest, '\n');
      if (trim(take_until(line, '=')) == key) return trim(line);
    }
    return absent;
  }
  /// -1 for what is not a number.
  std::int64_t count(std::string_view key) const { return to_integer(text(key, "1")).value_or(-1); }
  double real(std::string_view key) const { return to_real(text(key)).value_or(0); }

 private:
  std::string_view description_;
};

/// `order` names the axes from the fastest. Empty if it is not understood.
std::string imagej_axes(std::string order) {
  if (order.starts_with("xy")) order.erase(0, 2);
  if (order == "default") order = "czt";
  order.resize(3);
  if (!std::ranges::is_permutation(order, std::string_view("czt"))) return {};
  std::string axes(order.rbegin(), order.rend());
  for (char& axis : axes) axis = static_cast<char>(axis - 'a' + 'A');
  return axes;
}

void read_imagej_sizes(const ImageJSettings& settings, ScannedFile& file,
                       std::vector<PixelSize>& sizes) {
  const std::string_view unit = settings.text("unit");
  const auto from_resolution = [&](char axis, Tag tag, std::string_view own_unit) {
    const double resolution = file.reader.real(file.first, tag);
    if (!unit.empty() && resolution > 0) set_pixel_size(sizes, axis, 1 / resolution, own_unit);
  };
  from_resolution('X', Tag::kXResolution, unit);
  from_resolution('Y', Tag::kYResolution, settings.text("yunit", unit));
  set_pixel_size(sizes, 'Z', settings.real("spacing"), settings.text("zunit", unit));
  set_pixel_size(sizes, 'T', settings.real("finterval"), settings.text("tunit", "s"));
}

}  // namespace

std::optional<FileStack> read_imagej(Context& context, ScannedFile& file) {
  if (!file.description.starts_with("ImageJ=") && !file.description.starts_with("SCIFIO=")) {
    return std::nullopt;
  }
  const ImageJSettings settings(file.description);
  const std::int64_t images = settings.count("images");
  const std::int64_t times = settings.count("frames");
  const std::int64_t slices = settings.count("slices");
  std::int64_t channels = settings.count("channels");
  // Bio-Formats counts a pixel's samples as channels.
  const std::int64_t samples = context.index.format(file.frames[0]).frame.samples;
  const std::int64_t pages = file.page_count > 1 ? std::ssize(file.frames) : images;
  if (channels == samples && count_frames({times, slices}) == pages) channels = 1;

  const std::int64_t placed = count_frames({times, slices, channels});
  add_undeclared_frames(context, file, images > 1 ? images : placed);
  FileStack stack = plain_stack(file, "imagej");
  read_imagej_sizes(settings, file, stack.pixel_sizes);
  const std::string axes = imagej_axes(to_lower(settings.text("order", "czt")));
  if (placed == 1) {
    label_frames(context, file, stack, "I", {images});
  } else if (axes.empty()) {
    context.opening.warnings.add("{}: its ImageJ order is not understood, so its pages form I",
                                 file.path());
  } else {
    std::vector<std::int64_t> shape;
    for (const char axis : axes)
      shape.push_back(axis == 'T' ? times : axis == 'Z' ? slices : channels);
    label_frames(context, file, stack, axes, std::move(shape));
  }
  return stack;
}

}  // namespace restride::tiff
