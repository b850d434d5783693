#include <algorithm>
#include <span>

#include "formats/tiff/arrange.h"
#include "formats/tiff/dialects/header.h"
#include "formats/tiff/dialects/ndtiff.h"
#include "formats/tiff/dialects/ome.h"
#include "formats/tiff/dialects/scanimage.h"

namespace restride::tiff {
namespace {

/// Makes series of the stacks, which would otherwise be stacked along I.
void gather_as_series(std::vector<FileStack>& stacks) {
  if (stacks.size() < 2) return;
  for (auto later = stacks.begin() + 1; later != stacks.end(); ++later) {
    std::ranges::move(later->series, std::back_inserter(stacks[0].series));
  }
  stacks.resize(1);
  stacks[0].spans_files = true;
}

/// Adds a series for each position.
void split_positions(const PageSeries& whole, std::vector<PageSeries>& series) {
  PageSeries part = whole;
  part.pages = std::vector<PageId>();
  part.stand_in = whole.first_page();
  Dims strides(whole.shape.size(), 0);
  std::int64_t positions = 1;
  for (std::size_t axis = whole.axes.size(); axis-- > 0;) {
    if (whole.axes[axis] != kPositionAxis) continue;
    strides[axis] = positions;
    positions *= std::exchange(part.shape[axis], 1);
  }
  const std::int64_t planes = volume(part.shape);
  part.drop_unit_axes();

  // Positions that a run never reached are no series.
  const Dims extents = Dims::of(whole.shape);
  const std::size_t first = series.size();
  Dims place(extents.size(), 0);
  for (const PageId id : whole.pages) {
    const std::size_t position = dot(place, strides);
    if (first + position == series.size()) {
      series.push_back(part);
      if (positions > 1) series.back().name = fmt::format("position {}", position);
    }
    series[first + position].pages.push_back(id);
    advance(place, extents);
  }
  for (PageSeries& each : std::span(series).subspan(first)) each.pages.resize(planes, kAbsentPage);
}

/// A file as its own header arranges it, if that does.
FileStack arrange_alone(const PageIndex& index, const FileStack& stack, bool has_neighbours,
                        Warnings& warnings) {
  const auto* all = std::any_cast<HeaderSeries>(&stack.header);
  if (all == nullptr) return stack;
  FileStack arranged{.dialect = stack.dialect};
  for (const PageSeries& series : *all) {
    const std::int64_t absent = volume(series.shape) - std::ssize(series.pages);
    // Each file of an export may repeat the header of the whole.
    if (absent > 0 && has_neighbours) {
      warnings.add("{}, so its pages form I", series.absence);
      return stack;
    }
    index.check_room(absent, index.page(series.pages[0]).file);
    split_positions(series, arranged.series);
  }
  return arranged;
}

std::vector<FileStack> arrange_all(const Context& context, const std::vector<FileStack>& stacks,
                                   Warnings& warnings) {
  std::vector<const FileStack*> scanimage;
  std::vector<const FileStack*> ndtiff;
  for (const FileStack& stack : stacks) {
    if (const auto* fault = std::any_cast<Error>(&stack.header)) throw *fault;
    if (is_scanimage_part(stack)) scanimage.push_back(&stack);
    if (is_ndtiff_part(stack)) ndtiff.push_back(&stack);
  }
  const ReadOptions& options = context.opening.options;
  std::vector<FileStack> arranged;
  const auto add_acquisitions = [&](std::vector<FileStack> acquisitions) {
    if (options.pattern.empty() && options.join == 0) gather_as_series(acquisitions);
    std::ranges::move(acquisitions, std::back_inserter(arranged));
  };
  for (const FileStack& stack : stacks) {
    if (is_scanimage_part(stack)) {
      if (&stack == scanimage[0]) add_acquisitions(arrange_scanimage(context, scanimage, warnings));
    } else if (is_ndtiff_part(stack)) {
      if (&stack == ndtiff[0]) add_acquisitions(arrange_ndtiff(context, ndtiff, warnings));
    } else {
      arranged.push_back(arrange_alone(context.index, stack, stacks.size() > 1, warnings));
    }
  }
  return arranged;
}

/// A damaged file's header is not read, so its dialect must tell.
bool needs_auto(const FileStack& stack) {
  return stack.header.has_value() || stack.dialect == "scanimage" || stack.dialect == "ndtiff" ||
         stack.dialect == "fluoview";
}

}  // namespace

std::optional<std::vector<FileStack>> arrange_by_headers(const Context& context,
                                                         const std::vector<FileStack>& stacks,
                                                         Warnings& warnings) {
  if (!context.salvaged.empty()) {
    if (std::ranges::any_of(stacks, needs_auto)) {
      warnings.add("headers place no salvaged frames, so channels and flyback frames stay along I");
    }
    return std::nullopt;
  }
  auto repaired = arrange_repaired_ome(context, stacks, warnings);
  const auto has_header = [](const FileStack& stack) { return stack.header.has_value(); };
  if (std::ranges::none_of(stacks, has_header)) return repaired;
  try {
    return arrange_all(context, repaired ? *repaired : stacks, warnings);
  } catch (const Error& error) {
    // Otherwise nothing would say that these pages are channels or slices.
    if (!context.opening.options.auto_axes) {
      context.opening.warnings.add("the headers give axes that --axes auto cannot read: {}",
                                   error.what());
    }
    throw;
  }
}

}  // namespace restride::tiff
