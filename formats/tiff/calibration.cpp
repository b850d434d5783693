#include "formats/tiff/calibration.h"

#include <cmath>
#include <map>
#include <pugixml.hpp>

#include "base/literal.h"

namespace restride::tiff {
namespace {

void warn_of_gdal(Context& context, ScannedFile& file) {
  const std::string xml = file.reader.optional_text(file.first, Tag::kGdalMetadata);
  pugi::xml_document document;
  if (xml.empty() || !document.load_buffer(xml.data(), xml.size())) return;
  struct Line {
    double scale = 1;
    double offset = 0;
    bool operator==(const Line&) const = default;
  };
  std::map<int, Line> bands;
  for (const pugi::xml_node item : document.document_element().children("Item")) {
    const std::string_view role = item.attribute("role").value();
    const std::optional<double> value = to_real(item.child_value());
    if (!value || (role != "scale" && role != "offset")) continue;
    Line& line = bands[item.attribute("sample").as_int()];
    (role == "scale" ? line.scale : line.offset) = *value;
  }
  if (bands.empty()) return;
  const Line first = bands.begin()->second;
  const bool unlisted = std::ssize(bands) < context.index.format(file.frames[0]).frame.samples;
  if ((unlisted && first != Line()) ||
      std::ranges::any_of(bands, [&](const auto& band) { return band.second != first; })) {
    return warn_of_other_calibration(context, file, "GDAL", "per-band scale and offset");
  }
  warn_of_linear_calibration(context, file, "GDAL", first.scale, first.offset);
}

/// Molecular Dynamics' scanners put their tags with the image, or with the preview that follows it.
void warn_of_md_gel(Context& context, ScannedFile& file) {
  constexpr std::int64_t kSquareRoot = 2;
  constexpr std::int64_t kLinear = 128;
  Directory second;
  if (file.page_count == 2 && file.first.find(Tag::kMdFileKind) == nullptr) {
    file.reader.read_directory(context.index.page(file.first_page + 1).directory, 1, second);
  }
  const Directory& directory = second.entries.empty() ? file.first : second;
  const double kind = file.reader.real(directory, Tag::kMdFileKind);
  const double scale = file.reader.real(directory, Tag::kMdScale);
  if (kind == kSquareRoot) {
    warn_of_other_calibration(context, file, "MD Gel",
                              fmt::format("square-root: the signal is value^2 * {}", scale));
  } else if (kind == kLinear && scale != 0) {
    warn_of_linear_calibration(context, file, "MD Gel", scale, 0);
  }
}

}  // namespace

void warn_of_linear_calibration(Context& context, const ScannedFile& file, std::string_view maker,
                                double scale, double offset) {
  if ((scale == 1 && offset == 0) || !std::isfinite(scale) || !std::isfinite(offset)) return;
  std::string flags;
  if (scale != 1) flags += fmt::format(" --scale {}", scale);
  if (offset != 0) flags += fmt::format(" --offset {}", offset);
  if (scale == 1 && offset == -32768 &&
      context.index.format(file.frames[0]).frame.dtype == DType::kUint16) {
    flags += " --dtype int16";
  }
  context.opening.warnings.add("{}: values are read as stored; to apply its {} calibration, give{}",
                               file.path(), maker, flags);
}

void warn_of_other_calibration(Context& context, const ScannedFile& file, std::string_view maker,
                               std::string_view kind) {
  context.opening.warnings.add(
      "{}: values are read as stored, without its {} calibration ({}), which no flag applies",
      file.path(), maker, kind);
}

void warn_of_calibration_tags(Context& context, ScannedFile& file) {
  warn_of_gdal(context, file);
  warn_of_md_gel(context, file);
}

}  // namespace restride::tiff
