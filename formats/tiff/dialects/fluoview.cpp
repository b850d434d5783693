// Olympus FluoView and Andor iQ: plain pages, unless `auto` is asked for. The MM_Header tag has ten
// dimensions, fastest first, and each page's MM_Stamp its place along the last eight.

#include <algorithm>
#include <cmath>

#include "array/units.h"
#include "base/fail.h"
#include "base/literal.h"
#include "base/text.h"
#include "formats/tiff/dialects/header.h"

namespace restride::tiff {
namespace {

constexpr Tag kMmHeaderTag{34361};
constexpr Tag kMmStampTag{34362};
constexpr std::int64_t kFirstDimension = 284;
constexpr std::int64_t kDimensionBytes = 100;
constexpr std::int64_t kDimensionCount = 10;

struct MmDimension {
  char axis = 'I';
  std::int64_t size = 1;
  double origin = 0;
  double step = 0;
  std::string unit;
};

char dimension_axis(std::string_view name) {
  if (name == "x") return 'X';
  if (name == "y") return 'Y';
  if (name == "z") return 'Z';
  if (name == "t" || name == "time" || name == "animation") return 'T';
  if (name == "ch" || name == "wavelength") return 'C';
  return name == "xy" || name == "montage" || name == "well" ? kPositionAxis : 'I';
}

std::vector<MmDimension> read_dimensions(Reader& reader, const Entry& header) {
  std::vector<MmDimension> dimensions;
  for (std::int64_t number = 0; number < kDimensionCount; ++number) {
    const std::int64_t at = header.position + kFirstDimension + number * kDimensionBytes;
    const std::string name = to_lower(header_text(reader.text_at(at, 16)));
    MmDimension dimension{
        dimension_axis(name),
        name.empty() ? 1 : std::max<std::int64_t>(reader.number_at(at + 16, 4), 1),
        reader.double_at(at + 20), reader.double_at(at + 28),
        header_text(reader.text_at(at + 36, 64))};
    const auto is_same = [&](const MmDimension& earlier) {
      return earlier.axis == dimension.axis && earlier.size > 1;
    };
    if (dimension.axis != kPositionAxis && std::ranges::any_of(dimensions, is_same)) {
      dimension.axis = 'I';
    }
    dimensions.push_back(std::move(dimension));
  }
  return dimensions;
}

/// From the stamps of the first page and of the last along a dimension; 0 if there are none.
double stamped_step(const PageIndex& index, ScannedFile& file, std::int64_t dimension,
                    std::int64_t size, std::int64_t stride) {
  const std::int64_t steps = std::min(size - 1, (std::ssize(file.frames) - 1) / stride);
  if (steps == 0) return 0;
  const auto stamp_of = [&](PageId id) {
    Directory directory;
    file.reader.read_directory(index.page(id).directory, index.page(id).number, directory);
    const Entry* stamp = file.reader.find_whole(directory, kMmStampTag);
    if (stamp == nullptr || stamp->count * stamp->size < 8 * (kDimensionCount - 2)) return 0.0;
    return file.reader.double_at(stamp->position + 8 * (dimension - 2));
  };
  return (stamp_of(file.frames[steps * stride]) - stamp_of(file.frames[0])) /
         static_cast<double>(steps);
}

void read_dimension_sizes(const PageIndex& index, ScannedFile& file,
                          const std::vector<MmDimension>& dimensions, FileStack& stack) {
  if (dimensions[1].axis == 'T' || dimensions[1].axis == 'Z') {
    clear_pixel_size(stack.pixel_sizes, 'Y');
  }
  std::int64_t stride = 1;
  for (std::int64_t number = 0; number < kDimensionCount && stride > 0; ++number) {
    const auto& [axis, size, origin, step, unit] = dimensions[number];
    const bool is_time = axis == 'T';
    const bool is_measured = std::string_view("TZYX").find(axis) != std::string_view::npos;
    if (is_measured && step != 0 &&
        convert_units(1, spell_out_unit(unit), is_time ? "second" : "meter")) {
      set_pixel_size(stack.pixel_sizes, axis, std::abs(step), unit);
      if (step > 0) set_origin(stack.origins, axis, origin);
    } else if (is_measured && number >= 2) {
      set_pixel_size(stack.pixel_sizes, axis,
                     std::abs(stamped_step(index, file, number, size, stride)),
                     is_time ? "ms" : "um");
    }
    if (number >= 2) stride = count_frames({stride, size});
  }
}

/// The description is a list of settings, with a dye and a table of colours for each channel.
std::vector<Channel> read_dyes(std::string_view description) {
  std::vector<Channel> channels;
  std::vector<std::string> colors;
  while (!description.empty()) {
    std::string_view value = take_until(description, '\n');
    const std::string_view key = trim(take_until(value, '='));
    if (key.starts_with("Channel ") && key.ends_with(" Dye")) {
      channels.push_back({header_text(value)});
    } else if (key == "RGB 255") {
      const auto take_level = [&] { return to_integer(take_until(value, '\t')).value_or(0); };
      const std::array levels{take_level(), take_level(), take_level()};
      colors.push_back(color_text(levels[0], levels[1], levels[2]));
    }
  }
  if (channels.empty()) channels.resize(colors.size());
  for (std::size_t at = 0; colors.size() == channels.size() && at < colors.size(); ++at) {
    channels[at].color = colors[at];
  }
  return channels;
}

/// Nothing if the header names no axis.
std::any arrange_dimensions(const PageIndex& index, const ScannedFile& file,
                            const std::vector<MmDimension>& dimensions, const FileStack& stack) {
  PageSeries series = calibrated_series(stack, {}, {});
  for (std::size_t number = dimensions.size(); number-- > 2;) {
    const char axis = dimensions[number].axis;
    series.axes += axis == 'X' || axis == 'Y' ? 'I' : axis;
    series.shape.push_back(dimensions[number].size);
  }
  series.drop_unit_axes();
  const MmDimension& rows = dimensions[1];
  const bool is_line_scan = (rows.axis == 'T' || rows.axis == 'Z') && rows.size > 1;
  if (is_line_scan) series.row_axis = rows.axis;
  if (!is_line_scan && series.axes.empty()) return {};
  const FrameType& frame = index.format(file.frames[0]).frame;
  const std::int64_t planes = count_frames(series.shape);
  if (planes < std::ssize(file.frames) || frame.width != dimensions[0].size ||
      (is_line_scan && frame.height > rows.size) || (!is_line_scan && frame.height != rows.size)) {
    fail(ErrorCode::kAmbiguousInput,
         "{}: its FluoView header gives {} frames of {} x {}, which does not account for its {} "
         "pages of {} x {}",
         file.path(), format_axes(series.axes, series.shape), rows.size, dimensions[0].size,
         file.frames.size(), frame.height, frame.width);
  }
  require_alike_frames(index, file.frames);
  series.pages = file.frames;
  if (planes > std::ssize(file.frames)) {
    series.absence = fmt::format("{} has {} of the {} planes that its FluoView header gives",
                                 file.path(), file.frames.size(), planes);
  }
  return HeaderSeries{std::move(series)};
}

}  // namespace

std::optional<FileStack> read_fluoview(Context& context, ScannedFile& file) {
  const Entry* header = file.reader.find_whole(file.first, kMmHeaderTag);
  if (header == nullptr) return std::nullopt;
  FileStack stack = plain_stack(file, "fluoview");
  if (file.damaged ||
      header->count * header->size < kFirstDimension + kDimensionCount * kDimensionBytes) {
    return stack;
  }
  stack.channels = read_dyes(file.description);
  read_header(stack, [&] {
    const std::vector<MmDimension> dimensions = read_dimensions(file.reader, *header);
    read_dimension_sizes(context.index, file, dimensions, stack);
    const auto channels = std::ranges::find(dimensions, 'C', &MmDimension::axis);
    if (std::ssize(stack.channels) != (channels == dimensions.end() ? 1 : channels->size)) {
      stack.channels.clear();
    }
    return arrange_dimensions(context.index, file, dimensions, stack);
  });
  return stack;
}

}  // namespace restride::tiff
