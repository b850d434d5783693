// The first line is a pattern and each other line a path, for all that reads names.

#include <algorithm>

#include "base/box.h"
#include "formats/naming/file_order.h"
#include "formats/naming/suggest_pattern.h"
#include "restride/error.h"
#include "tests/fuzz/require.h"

namespace restride::naming {
namespace {

constexpr LayoutRules kRules{.most_cells = 1 << 20};

void check_layout(const Layout& layout, std::size_t files) {
  require(layout.cells.size() == files, "each file has a cell");
  for (const Cell& cell : layout.cells) {
    if (cell.series == Cell::kLeftOut) continue;
    const NamedAxes& named = layout.acquisitions.at(layout.series.at(cell.series).acquisition);
    require(named.axes.size() == named.shape.size(), "each axis has a size");
    require(cell.index >= 0 && cell.index < volume(named.shape), "a cell lies in its series");
    require(volume(named.shape) <= kRules.most_cells, "a grid is bounded");
  }
}

template <typename Check>
void unless_refused(Check check) {
  try {
    check();
  } catch (const Error& error) {
    require(error.code() != ErrorCode::kInternal, "no name is an internal error");
  }
}

void check_names(std::string_view text) {
  const std::string_view pattern = take_until(text, '\n');
  ExpandedInputs inputs;
  while (!text.empty()) {
    const std::string& path = inputs.files.emplace_back(take_until(text, '\n'));
    if (path.empty() || path.ends_with('/') || path.find('\0') != kNowhere) return;
    inputs.depths.push_back(count_levels(path));
  }
  if (inputs.files.empty()) return;
  const std::vector<std::string> given = inputs.files;
  order_files(inputs, {});
  require(std::ranges::is_permutation(inputs.files, given), "ordering keeps the files");

  unless_refused(
      [&] { check_layout(layout_by_pattern(Pattern(pattern), inputs, kRules), given.size()); });
  unless_refused([&] {
    if (const auto layout = layout_by_scheme(inputs, kRules)) check_layout(*layout, given.size());
  });
  if (const std::string suggested = suggest_pattern(inputs, "", kRules); !suggested.empty()) {
    check_layout(layout_by_pattern(Pattern(suggested), inputs, kRules), given.size());
  }
}

}  // namespace
}  // namespace restride::naming

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  restride::naming::check_names({data, size});
  return 0;
}
