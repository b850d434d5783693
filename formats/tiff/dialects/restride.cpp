// restride's own output: tifffile's description, with a "restride" key that holds the pixel sizes
// and vouches for the axes, in whatever order they are.

#include <algorithm>

#include "base/literal.h"
#include "formats/tiff/dialects/dialect.h"

namespace restride::tiff {
namespace {

/// The writer escapes only quotes and backslashes.
std::string unescaped(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\\' && at + 1 < text.size()) ++at;
    plain += text[at];
  }
  return plain;
}

/// Whether the array's last axes are the rows, columns and samples of such pages.
bool ends_in_page(DeclaredArray array, const PageFormat& format) {
  if (format.interleave() > 1) {
    if (!array.axes.ends_with('S') || array.shape.back() != format.interleave()) return false;
    array.shape.pop_back();
  }
  const std::size_t rank = array.shape.size();
  return rank > 0 && array.shape.back() == format.frame.width &&
         (rank > 1 ? array.shape[rank - 2] : 1) == format.frame.height;
}

std::optional<DeclaredArray> declared_array(std::string_view description, std::string_view own) {
  const auto shape = to_shape(dictionary_value(description, "shape").value_or(""));
  const std::string_view axes = dictionary_value(description, "axes").value_or("");
  if (!shape || shape->size() != axes.size() || count_frames(*shape) < 0) return std::nullopt;
  const std::string_view sizes = dictionary_value(own, "pixel_sizes").value_or("");
  DeclaredArray array;
  for (std::size_t at = 0; at < axes.size(); ++at) {
    const char axis = axes[at];
    if (axis < 'A' || axis > 'Z' || axes.find(axis) != at) return std::nullopt;
    if ((*shape)[at] == 1 && axis != 'Y' && axis != 'X') continue;
    array.axes += axis;
    array.shape.push_back((*shape)[at]);
    const std::string_view pixel = dictionary_value(sizes, axes.substr(at, 1)).value_or("");
    set_pixel_size(array.pixel_sizes, axis,
                   to_real(dictionary_value(pixel, "size").value_or("")).value_or(0),
                   unescaped(dictionary_value(pixel, "unit").value_or("")));
  }
  return array;
}

}  // namespace

std::optional<FileStack> read_restride(Context& context, ScannedFile& file) {
  const auto own = dictionary_value(file.description, "restride");
  if (!own) return std::nullopt;
  auto stack = read_shaped(context, file);
  auto array = declared_array(file.description, *own);
  if (!stack || !array || file.damaged) return stack;
  if (!ends_in_page(*array, context.index.format(file.frames[0]))) return stack;
  if (stack->loose.size() == 1) stack->series = {{.pages = std::exchange(stack->loose, {})}};
  if (stack->series.size() != 1) return stack;
  PageSeries& series = stack->series[0];
  const bool has_frames = array->axes.ends_with("YX") || array->axes.ends_with("YXS");
  if (has_frames) series.pixel_sizes = array->pixel_sizes;
  if (context.opening.inputs.files.size() == 1) {
    series.declared = std::move(array);
  } else if (!has_frames) {
    context.opening.warnings.add("{}: its axes are {}, but among other files its pages form I",
                                 file.path(), array->axes);
  }
  return stack;
}

}  // namespace restride::tiff
