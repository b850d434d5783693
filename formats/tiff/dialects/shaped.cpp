// tifffile: each array that it writes is a block of pages, with the shape in the first one's
// description. A block marked "truncated" has one directory.

#include <algorithm>
#include <map>

#include "base/literal.h"
#include "formats/tiff/dialects/dialect.h"

namespace restride::tiff {
namespace {

bool is_lone_frame(const PageSeries& series) {
  return series.shape.empty() && series.planar_axis == 'S';
}

struct ShapedBlock {
  /// With the axes that lead the frame's.
  PageSeries series;
  bool one_directory = false;
  /// The declared axes, if they call another axis than the pages' own Y or X by that name.
  std::string misleading_axes;
};

std::optional<std::vector<std::int64_t>> declared_shape(std::string_view description) {
  if (description.starts_with("shape=")) return to_shape(description.substr(6));
  return to_shape(dictionary_value(description, "shape").value_or(""));
}

/// Nothing unless the description has a shape that ends in the frame's.
std::optional<ShapedBlock> parse_block(std::string_view description, const PageFormat& format) {
  auto shape = declared_shape(description);
  if (!shape) return std::nullopt;
  ShapedBlock block{{.name = std::string(dictionary_value(description, "name").value_or("")),
                     .axes = std::string(dictionary_value(description, "axes").value_or("")),
                     .shape = std::move(*shape)},
                    dictionary_value(description, "truncated") == "true"};
  PageSeries& series = block.series;
  if (series.axes.size() != series.shape.size()) series.axes.assign(series.shape.size(), 'I');
  series.drop_unit_axes();
  const std::string declared = series.axes;
  for (const std::int64_t size :
       {format.interleave(), format.frame.width, format.frame.height, format.planes()}) {
    if (size == 1) continue;
    if (series.shape.empty() || series.shape.back() != size) return std::nullopt;
    series.shape.pop_back();
    series.axes.pop_back();
  }
  if (count_frames(series.shape) < 0) return std::nullopt;
  // Where pages are not the array's own Y and X, its labels would mislead.
  const bool usable = series.axes.find_first_of("YX") == std::string::npos;
  if (!usable) block.misleading_axes = declared;
  const auto is_label = [&](char axis) {
    const bool known = axis == 'T' || axis == 'Z' || axis == 'C';
    return usable && known && std::ranges::count(declared, axis) == 1;
  };
  for (char& axis : series.axes) {
    if (!is_label(axis)) axis = 'I';
  }
  // Unless told otherwise, tifffile stores an axis of 3 or 4 before Y as planar samples.
  if (format.frame.planar && is_label(declared[series.axes.size()])) {
    series.planar_axis = declared[series.axes.size()];
  }
  return block;
}

/// Splits the frames into blocks, adding to the file those that have no directory. Returns whether
/// the blocks account for every frame.
bool find_blocks(Context& context, ScannedFile& file, std::vector<PageSeries>& blocks) {
  const std::vector<PageId> declared = std::exchange(file.frames, {});
  Directory directory;
  bool accounted = true;
  std::int64_t claimed = 0;
  for (std::size_t at = 0; at < declared.size();) {
    const PageId first = declared[at++];
    const Page page = context.index.page(first);
    const PageFormat& format = context.index.format(first);
    file.reader.read_directory(page.directory, page.number, directory);
    auto block = parse_block(file.reader.text(directory, Tag::kDescription), format);
    std::vector<PageId> pages{first};
    const std::int64_t count = block ? count_frames(block->series.shape) : 0;
    if (block && block->one_directory && page.table == Page::Table::kContiguous) {
      if (page.data < claimed) file.reader.fail_damaged("overlaps the frames before it");
      pages = contiguous_frames(context, first, count);
      claimed = page.data + std::ssize(pages) * format.page_bytes();
    }
    while (std::ssize(pages) < count && at < declared.size() &&
           context.index.format(declared[at]).frame == format.frame) {
      pages.push_back(declared[at++]);
    }
    file.frames.insert(file.frames.end(), pages.begin(), pages.end());
    accounted &= std::ssize(pages) == count;
    if (!accounted) continue;
    block->series.pages = std::move(pages);
    // Frames appended one by one are just pages, and may be a million.
    const bool repeats = is_lone_frame(block->series) && !blocks.empty() &&
                         is_lone_frame(blocks.back()) &&
                         context.index.format(blocks.back().pages[0]).frame == format.frame;
    if (!repeats) blocks.push_back(std::move(block->series));
  }
  return accounted;
}

}  // namespace

std::optional<FileStack> read_shaped(Context& context, ScannedFile& file) {
  if (!declared_shape(file.description)) return std::nullopt;
  const PageId first = file.frames[0];
  const PageFormat& format = context.index.format(first);
  const auto block = parse_block(file.description, format);
  // tifffile writes all but the first directory last, so they are the first thing to be lost.
  const bool goes_on = file.reader.size() > context.index.page(first).data + format.page_bytes();
  if (block && !block->one_directory && (goes_on || file.damaged)) {
    add_undeclared_frames(context, file, count_frames(block->series.shape));
  }
  if (file.damaged) return plain_stack(file, "shaped");

  std::vector<PageSeries> blocks;
  const bool accounted = find_blocks(context, file, blocks);
  FileStack stack = plain_stack(file, "shaped");
  if (accounted && std::ranges::all_of(blocks, is_lone_frame)) {
    return stack;
  }
  std::map<FrameType, std::size_t> pages_of_type;
  for (const PageId id : file.frames) ++pages_of_type[context.index.format(id).frame];
  const bool one_block_each = std::ranges::all_of(blocks, [&](const PageSeries& series) {
    return series.pages.size() == pages_of_type[context.index.format(series.pages[0]).frame];
  });
  if (!accounted || !one_block_each) {
    context.opening.warnings.add(
        "{}: the shape in its description does not account for its {} pages, so they form I",
        file.path(), file.frames.size());
    return stack;
  }
  // restride's own files keep their axes in any order.
  if (block && !block->misleading_axes.empty() && !dictionary_value(file.description, "restride")) {
    context.opening.warnings.add(
        "{}: its description names the axes {:.12}, but Y and X here are its pages' rows and "
        "columns, so those names are not used",
        file.path(), block->misleading_axes);
  }
  blocks[0].pixel_sizes = std::move(stack.pixel_sizes);
  return FileStack{.dialect = stack.dialect, .series = std::move(blocks)};
}

}  // namespace restride::tiff
