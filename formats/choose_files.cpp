#include "formats/choose_files.h"

#include <algorithm>

#include "base/fail.h"
#include "formats/naming/file_order.h"
#include "formats/naming/find_layout.h"

namespace restride {
namespace {

/// NDTiff 2 keeps its files in a subfolder, and their headers do the rest.
bool is_in_ndtiff_folder(const ExpandedInputs& inputs, std::size_t file) {
  return inputs.depths[file] == 1 &&
         folder_prefix(inputs.files[file]).ends_with("/Full resolution/");
}

naming::Pattern checked_pattern(const std::vector<std::string>& inputs,
                                const ReadOptions& options) {
  naming::Pattern pattern(options.pattern);
  const auto is_npy = [](const std::string& path) { return to_lower(path).ends_with(".npy"); };
  if (options.raw || is_npy(options.pattern) || std::ranges::any_of(inputs, is_npy)) {
    fail(ErrorCode::kInvalidRequest,
         "--pattern is for TIFF files; --axes regroups the frames of .npy and raw files");
  }
  if (options.join != 0 || options.keep_order) {
    fail(ErrorCode::kInvalidRequest, "--pattern gives each file its place, so it excludes {}",
         options.keep_order ? "--keep-order" : "--join");
  }
  return pattern;
}

/// Sets all but the warnings. There may be no file left.
void select_files(const Store& files, const std::vector<std::string>& inputs, Opening& opening) {
  const ReadOptions& options = opening.options;
  std::optional<naming::Pattern> pattern;
  if (!options.pattern.empty()) pattern = checked_pattern(inputs, options);
  ExpandedInputs& found = opening.inputs = expand_inputs(files, inputs, options);
  if (found.files.empty()) return;
  opening.doubtful_file = naming::order_files(found, options);
  if (!pattern && (!options.auto_axes || options.raw || !is_tiff_name(found.files[0]))) return;

  const naming::LayoutRules rules{options.allow_gaps, opening.limits.max_pages};
  std::optional<naming::Layout> layout = pattern ? naming::layout_by_pattern(*pattern, found, rules)
                                                 : naming::layout_by_scheme(found, rules);
  std::vector<std::uint32_t> kept;
  for (std::uint32_t file = 0; file < found.files.size(); ++file) {
    if (layout ? layout->cells[file].series != naming::Cell::kLeftOut
               : found.depths[file] <= 0 || is_in_ndtiff_folder(found, file)) {
      kept.push_back(file);
    }
  }
  if (layout) {
    std::vector<naming::Cell>& cells = layout->cells;
    const auto by_cell = [&](std::uint32_t left, std::uint32_t right) {
      return cells[left] < cells[right];
    };
    if (pattern) std::ranges::stable_sort(kept, by_cell);
    std::vector<naming::Cell> kept_cells;
    kept_cells.reserve(kept.size());
    for (const std::uint32_t file : kept) kept_cells.push_back(cells[file]);
    cells = std::move(kept_cells);
    opening.layout = std::make_shared<const naming::Layout>(std::move(*layout));
  }
  naming::keep_files(found, kept);
}

/// A folder among the inputs that gave no file, if there is one.
const std::string* find_fruitless(const ExpandedInputs& inputs) {
  if (inputs.bare_folders.empty()) return nullptr;
  std::vector<std::string_view> paths(inputs.files.begin(), inputs.files.end());
  std::ranges::sort(paths);
  for (const std::string& folder : inputs.bare_folders) {
    const std::string prefix = folder.ends_with('/') ? folder : folder + '/';
    const auto inside = std::ranges::lower_bound(paths, prefix);
    if (inside == paths.end() || !inside->starts_with(prefix)) return &folder;
  }
  return nullptr;
}

}  // namespace

std::vector<std::string> folder_files(const Store& files, const std::string& folder,
                                      const ReadOptions& options) {
  Opening opening{.options = options};
  try {
    select_files(files, {folder}, opening);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kNotFound) throw;
    return {};
  }
  return std::move(opening.inputs.files);
}

void choose_files(const std::vector<std::string>& inputs, Opening& opening) {
  const Store& files = *opening.files->store();
  select_files(files, inputs, opening);
  if (const std::string* folder = find_fruitless(opening.inputs)) {
    bool auto_enters = false;
    try {
      auto_enters =
          !opening.options.auto_axes && !folder_files(files, *folder, {.auto_axes = true}).empty();
    } catch (const Error&) {
      // Then `auto` is no help either.
    }
    fail_for_no_tiffs(files, *folder, auto_enters);
  }
  if (!opening.layout) return;
  for (const std::string& warning : opening.layout->warnings) opening.warnings.add_line(warning);
}

}  // namespace restride
