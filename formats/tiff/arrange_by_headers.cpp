#include <algorithm>

#include "formats/tiff/arrange.h"
#include "formats/tiff/dialects/header.h"
#include "formats/tiff/dialects/ndtiff.h"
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

/// A file that its own header arranges, if any does.
FileStack arrange_alone(const FileStack& stack, bool has_neighbours, Warnings& warnings) {
  const auto* series = std::any_cast<HeaderSeries>(&stack.header);
  if (series == nullptr) return stack;
  // Each file of an export may repeat the header of the whole.
  if (has_neighbours && !series->front().absence.empty()) {
    warnings.add("{}, so its pages form I", series->front().absence);
    return stack;
  }
  return {.dialect = stack.dialect, .series = *series};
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
      arranged.push_back(arrange_alone(stack, stacks.size() > 1, warnings));
    }
  }
  return arranged;
}

}  // namespace

std::optional<std::vector<FileStack>> arrange_by_headers(const Context& context,
                                                         const std::vector<FileStack>& stacks,
                                                         Warnings& warnings) {
  if (!context.salvaged.empty()) {
    warnings.add("headers place no salvaged frames, so channels and flyback frames stay along I");
    return std::nullopt;
  }
  const auto has_header = [](const FileStack& stack) { return stack.header.has_value(); };
  if (std::ranges::none_of(stacks, has_header)) return std::nullopt;
  try {
    return arrange_all(context, stacks, warnings);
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
