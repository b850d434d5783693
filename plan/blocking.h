#pragma once

// The sizes of a pass's blocks. Extents follow a view's order.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>

#include "base/grid.h"
#include "plan/view.h"

namespace restride {

/// What the boxes of one pass must or should be like.
struct BlockRules {
  /// The result's extents with any padding.
  Dims shape;
  /// Each box is a contiguous range of the result, and they ascend.
  bool contiguous = false;
  /// Per axis, or empty: boxes start at multiples of these.
  Dims unit;
  /// Contiguous runs in the result should have this many elements.
  std::int64_t run = 0;
  /// Boxes follow the chunks of the view's array and keep its reads long. Without this, the array
  /// is scratch whose chunks will follow the boxes.
  bool follows_source = true;
  /// The memory that a box of this extent takes while in flight.
  std::function<std::int64_t(const Dims&)> cost;
};

struct BlockBudget {
  /// What the job's boxes in flight should stay within, and what one of them must.
  std::int64_t comfortable = 0;
  std::int64_t limit = 0;
  /// Boxes in flight.
  int window = 1;
  /// A box should stage about this many bytes.
  std::int64_t target = 0;

  /// What a box may grow to.
  std::int64_t most() const { return std::min(limit, comfortable / (window + 1)); }
};

/// A narrow selection stages little of what it decodes. So that threads still share the work and a
/// cancelled job stops soon, a block that aims to stage `target` bytes decodes at most this many.
inline std::int64_t most_decoded_bytes(std::int64_t target) {
  return std::max(8 * target, std::int64_t{16} << 20);
}

/// How a box lies in its source: as stretches that are each read in one go.
struct Reads {
  Reads(const View& view, const Dims& extent);

  std::int64_t bytes = 0;
  std::int64_t count = 1;
  /// The axis to lengthen them along, unless the box has all that is selected.
  std::optional<std::size_t> limited_by;
  /// Longer ones gain little.
  std::int64_t good_bytes = 0;
  /// They are so many and so short that a pass through scratch is quicker.
  bool choppy = false;
};

/// The fewest indices of an axis that can be read without splitting a chunk, before binning.
std::int64_t chunk_span(const ViewAxis& axis, const ArraySpec& spec);

/// The view of the first box of this extent, without padding.
View first_block(const View& view, const Dims& extent);

std::int64_t box_count(const Dims& extent, const Dims& shape);

/// Takes in whole the axes that keep a box from being a contiguous range.
Dims made_contiguous(Dims extent, const Dims& shape);

/// The smallest box that meets the rules. Without `efficient`, short runs are put up with.
Dims smallest_block(const View& view, const BlockRules& rules, bool efficient);

/// Doubles one axis of a box that is not the whole: for longer reads if `for_reads` and the rules
/// allow, and else for longer runs in the result.
Dims doubled(const View& view, const BlockRules& rules, Dims extent, bool for_reads);

/// Grows `extent`, a smallest box, towards the budget's target.
Dims grown_block(const View& view, const BlockRules& rules, Dims extent, const BlockBudget& budget);

/// Boxes of an extent that meets the rules, placed on the source's chunks.
Grid place_blocks(const View& view, const BlockRules& rules, const Dims& extent);

}  // namespace restride
