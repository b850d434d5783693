#pragma once

// Names as a grid of the numbers and words that vary among them.

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/naming/sequences.h"

namespace restride::naming {

/// One stretch of all the names. Those of a grid follow one another and cover the stems.
struct GridColumn {
  Field field;
  bool is_number = false;
  /// Empty where all names are alike.
  Counter counter;
  /// It varies, and the others would not tell the files apart without it.
  bool is_needed = false;
};

struct NameGrid {
  std::vector<GridColumn> columns;

  Counters needed() const;
};

/// `sequences` are those of `names`.
NameGrid find_grid(std::span<const std::string_view> names, const std::vector<Sequence>& sequences);

/// The combinations that the counters' values allow.
double count_cells(const Counters& counters);

/// Whether the words that vary tell darks, flats or thumbnails from the data, and so are no axis.
bool names_kinds_of_image(const NameGrid& grid);

}  // namespace restride::naming
