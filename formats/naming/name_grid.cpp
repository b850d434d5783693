#include "formats/naming/name_grid.h"

#include <algorithm>
#include <array>

namespace restride::naming {
namespace {

/// The pieces at each end that stand in the same place in all names. The rest is one word.
struct Alignment {
  std::size_t leading = 0;
  std::size_t trailing = 0;
  bool has_middle = false;
};

Alignment align(std::span<const std::string_view> names, const std::vector<Sequence>& sequences) {
  NameSplitter first_splitter;
  const std::vector<std::string_view>& first = first_splitter.split(names[0]);
  if (std::ranges::all_of(sequences, [&](const Sequence& sequence) {
        return sequence.numbers.size() == first.size() / 2;
      })) {
    return {.leading = first.size()};
  }
  // Words such as Cy5 hold numbers of their own.
  Alignment alignment{kNowhere, kNowhere, true};
  std::size_t fewest = kNowhere;
  NameSplitter splitter;
  for (const Sequence& sequence : sequences) {
    const std::vector<std::string_view>& pieces = splitter.split(names[sequence.members[0]]);
    const std::size_t most = std::min(first.size(), pieces.size()) - 1;
    std::size_t leading = 0;
    while (leading < most && first[leading] == pieces[leading]) leading += 2;
    std::size_t trailing = 0;
    while (trailing < most && first.rbegin()[trailing] == pieces.rbegin()[trailing]) trailing += 2;
    alignment.leading = std::min(alignment.leading, leading);
    alignment.trailing = std::min(alignment.trailing, trailing);
    fewest = std::min(fewest, most);
  }
  alignment.leading = std::min(alignment.leading, fewest - alignment.trailing);
  return alignment;
}

/// Leaves out what only goes along, such as a time stamp or the number of a named channel. What
/// counts in ones is tried last.
void mark_needed(NameGrid& grid, std::size_t files) {
  std::vector<GridColumn*> varying;
  for (GridColumn& column : grid.columns) {
    column.is_needed = column.counter.size() > 1;
    if (column.is_needed) varying.push_back(&column);
  }
  if (varying.size() < 2 || count_cells(grid.needed()) <= static_cast<double>(files)) return;
  std::ranges::stable_sort(varying, std::greater(), [](const GridColumn* column) {
    const Counter& counter = column->counter;
    return std::pair(counter.step != 1 || !counter.is_even(), counter.size());
  });
  for (GridColumn* column : varying) {
    column->is_needed = false;
    const Counters rest = grid.needed();
    column->is_needed =
        count_cells(rest) < static_cast<double>(files) || count_combinations(rest, files) < files;
  }
}

}  // namespace

Counters NameGrid::needed() const {
  Counters counters;
  for (const GridColumn& column : columns) {
    if (column.is_needed) counters.push_back(&column.counter);
  }
  return counters;
}

double count_cells(const Counters& counters) {
  double cells = 1;
  for (const Counter* counter : counters) cells *= static_cast<double>(counter->size());
  return cells;
}

NameGrid find_grid(std::span<const std::string_view> names,
                   const std::vector<Sequence>& sequences) {
  const auto [leading, trailing, has_middle] = align(names, sequences);
  NameGrid grid;
  grid.columns.resize(leading + has_middle + trailing);
  NameSplitter splitter;
  for (const std::string_view name : names) {
    std::vector<std::string_view>& pieces = splitter.split(name);
    if (has_middle) {
      const auto last = pieces.end() - 1 - static_cast<std::ptrdiff_t>(trailing);
      pieces[leading] = {pieces[leading].begin(), last->end()};
      pieces.erase(pieces.begin() + static_cast<std::ptrdiff_t>(leading) + 1, last + 1);
    }
    for (std::size_t at = 0; at < pieces.size(); ++at) grid.columns[at].field.add(pieces[at]);
  }
  for (std::size_t at = 0; at < grid.columns.size(); ++at) {
    GridColumn& column = grid.columns[at];
    column.is_number = at % 2 == 1;
    const std::vector<std::string_view>& texts = column.field.spellings.texts();
    if (texts.size() < 2) continue;
    column.counter = column.is_number ? count_numbers(column.field.ids, texts, NumberPart::kValue)
                                      : count_words(column.field.ids, texts);
  }
  mark_needed(grid, names.size());
  return grid;
}

bool names_kinds_of_image(const NameGrid& grid) {
  const auto has_kind = [](std::string_view text, std::string_view kind) {
    const std::string lower = to_lower(text);
    for (std::size_t at = lower.find(kind); at != kNowhere; at = lower.find(kind, at + 1)) {
      // Short ones could be part of any word.
      const auto is_edge = [&](std::size_t i) { return i >= lower.size() || !is_letter(lower[i]); };
      if (kind.size() > 3 || (is_edge(at - 1) && is_edge(at + kind.size()))) return true;
    }
    return false;
  };
  constexpr std::array<std::string_view, 22> kKinds{
      "dark", "flat",  "white", "background", "blank", "bias", "thumb", "calib",
      "open", "ref",   "refs",  "bg",         "df",    "ff",   "ob",    "proj",
      "tomo", "radio", "gain",  "offset",     "mask",  "empty"};
  for (const GridColumn& column : grid.columns) {
    if (column.is_number || column.counter.size() < 2) continue;
    for (const std::string_view kind : kKinds) {
      const auto& texts = column.field.spellings.texts();
      const auto count =
          std::ranges::count_if(texts, [&](std::string_view text) { return has_kind(text, kind); });
      if (count > 0 && count < std::ssize(texts)) return true;
    }
  }
  return false;
}

}  // namespace restride::naming
