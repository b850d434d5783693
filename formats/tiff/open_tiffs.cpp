#include <algorithm>

#include "base/fail.h"
#include "base/heap_bytes.h"
#include "formats/opening.h"
#include "formats/tiff/combine.h"
#include "formats/tiff/dialects/ome_set.h"
#include "formats/tiff/sequence.h"

namespace restride {

Dataset open_tiffs(Opening& opening) {
  const auto index = std::make_shared<tiff::PageIndex>(opening.files, opening.limits);
  tiff::Context context{opening, *index};
  auto [stacks, used] = tiff::read_sequence(context);
  index->finish();
  if (stacks.empty()) {
    fail(ErrorCode::kBadData, "there is no whole frame to salvage: {}", context.salvaged);
  }
  Dataset dataset{.info = {.dialect = std::string(stacks[0].dialect), .files = std::move(used)},
                  .index_bytes = index->held_bytes()};
  tiff::Combined combined = tiff::combine(context, std::move(stacks));
  dataset.items = std::move(combined.items);

  const auto decoder = std::make_shared<tiff::LibtiffDecoder>(index);
  std::size_t frames = 0;
  for (tiff::PageSeries& series : combined.series) {
    // What cannot be read in one series does not stand in the way of another.
    if (combined.series.size() == 1 || opening.options.series == std::ssize(dataset.series)) {
      for (const tiff::PageId page : series.pages) tiff::check_supported(*index, page);
    }
    frames += series.pages.size();
    dataset.index_bytes += heap_bytes(series.pages);
    dataset.series.push_back(tiff::make_source(index, decoder, std::move(series)));
    dataset.info.series.push_back(dataset.series.back()->info());
  }
  if (!context.salvaged.empty()) {
    opening.warnings.add("salvaged {} whole frames along I: {}", frames, context.salvaged);
  }
  return dataset;
}

std::vector<std::string> stack_files(const std::shared_ptr<const Store>& files,
                                     const std::string& path, const InputLimits& limits) {
  try {
    std::string xml = tiff::read_ome_text(files, path, limits, tiff::Reader::kLargest);
    if (!tiff::is_ome_xml(xml)) return {path};
    auto document = tiff::parse_ome_xml(std::move(xml));
    if (!document) return {path};
    const auto set = tiff::find_ome_set(files, path, std::move(*document), limits);
    std::vector<std::string> members = set ? set->all_paths() : std::vector<std::string>();
    return std::ranges::find(members, path) == members.end() ? std::vector{path} : members;
  } catch (const Error&) {
    return {path};
  }
}

}  // namespace restride
