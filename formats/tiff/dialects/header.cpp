#include "formats/tiff/dialects/header.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "array/units.h"
#include "base/fail.h"
#include "base/literal.h"

namespace restride::tiff {

PageSeries calibrated_series(const FileStack& stack, std::string axes,
                             std::vector<std::int64_t> shape) {
  return {.axes = std::move(axes),
          .shape = std::move(shape),
          .pixel_sizes = stack.pixel_sizes,
          .origins = stack.origins,
          .channels = stack.channels};
}

void offer_positions(FileStack& stack) {
  PageSeries whole = stack.series[0];
  whole.drop_unit_axes();
  if (whole.axes.find('I') == std::string::npos) return;
  std::ranges::replace(whole.axes, 'I', kPositionAxis);
  stack.header = HeaderSeries{std::move(whole)};
}

void require_alike_frames(const PageIndex& index, const std::vector<PageId>& pages) {
  const FrameType* first = nullptr;
  for (const PageId id : pages) {
    if (id == kAbsentPage) continue;
    if (first == nullptr) first = &index.format(id).frame;
    if (index.format(id).frame == *first) continue;
    fail(ErrorCode::kAmbiguousInput,
         "{}: page {} differs in size or type from the pages that its header puts it with",
         index.files().path(index.page(id).file), index.page(id).number);
  }
}

void set_measured_size(std::vector<PixelSize>& sizes, char axis, double size,
                       std::string_view unit) {
  if (convert_units(1, spell_out_unit(unit), axis == 'T' ? "second" : "meter")) {
    set_pixel_size(sizes, axis, size, unit);
  }
}

void clear_pixel_size(std::vector<PixelSize>& sizes, char axis) {
  std::erase_if(sizes, [&](const PixelSize& size) { return size.axis == axis; });
}

void set_origin(std::vector<Origin>& origins, char axis, double position) {
  if (std::isfinite(position) && position != 0) origins.push_back({axis, position});
}

double even_step(const std::vector<double>& values) {
  constexpr double kTolerance = 0.25;
  if (values.size() < 2) return 0;
  const double step = (values.back() - values[0]) / static_cast<double>(values.size() - 1);
  const auto is_uneven = [&](double before, double after) {
    return !(std::abs(after - before - step) <= kTolerance * std::abs(step));
  };
  return std::ranges::adjacent_find(values, is_uneven) == values.end() ? step : 0;
}

std::string header_text(std::string_view bytes) {
  constexpr std::size_t kLongestName = 1024;
  std::string text(trim(bytes.substr(0, std::min(bytes.find('\0'), kLongestName))));
  using Handler = nlohmann::json::error_handler_t;
  const nlohmann::json value = text;
  if (value.dump(-1, ' ', false, Handler::ignore) == value.dump(-1, ' ', false, Handler::replace)) {
    return text;
  }
  std::string converted;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (code >= 0x80) converted += static_cast<char>(0xc0 | code >> 6);
    converted += static_cast<char>(code >= 0x80 ? code & 0xbf : code);
  }
  return converted;
}

std::string color_text(std::int64_t red, std::int64_t green, std::int64_t blue) {
  return fmt::format("{:02X}{:02X}{:02X}", red & 0xff, green & 0xff, blue & 0xff);
}

std::string page_text(Reader& reader, const Page& page, Tag tag, std::int64_t most_bytes) {
  Directory directory;
  reader.read_directory(page.directory, page.number, directory);
  return reader.find_whole(directory, tag) == nullptr ? ""
                                                      : reader.text(directory, tag, most_bytes);
}

}  // namespace restride::tiff
