#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>

#include "base/box.h"
#include "plan/plan.h"

namespace restride {

/// An array cut into boxes.
struct Grid {
  Dims shape;
  Dims extent;
  /// The first box along each axis is shorter by this, so that the others start on a strip.
  Dims shift;
  /// The order in which boxes are numbered, slowest axis first.
  AxisList walk;

  std::int64_t size() const;
  Box box(std::int64_t index) const;
};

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
  /// Boxes are read from the plan's source, so they follow its strips and keep its reads long.
  bool reads_source = true;
  /// The memory that a box of this extent takes while in flight.
  std::function<std::int64_t(const Dims&)> cost;
};

struct BlockBudget {
  /// What the job's boxes in flight should stay within, and what one of them must.
  std::int64_t comfortable = 0;
  std::int64_t limit = 0;
  int threads = 1;
  /// A box should stage about this many bytes.
  std::int64_t target = 0;
};

/// A narrow selection stages little of what it decodes. So that threads still share the work and a
/// cancelled job stops soon, a block that aims to stage `target` bytes decodes at most this many.
inline std::int64_t most_decoded_bytes(std::int64_t target) {
  return std::max(8 * target, std::int64_t{16} << 20);
}

/// The smallest box that meets the rules. Without `efficient`, short runs are put up with.
Dims smallest_block(const Plan& plan, const BlockRules& rules, bool efficient);

/// Grows `extent`, a smallest box, towards the budget's target.
Grid make_grid(const Plan& plan, const BlockRules& rules, Dims extent, const BlockBudget& budget);

/// The part of a box that is not padding. It may be empty.
Box clip(Box box, const Dims& extents);

/// The plan that only selects, keeping the stored order and every axis that has several indices:
/// the first of two passes.
Plan selection_only(const Plan& plan);

/// One pass over the source, or a first into a spill and a second out of it.
struct Passes {
  std::optional<Grid> to_spill;
  Grid to_sink;
};

/// `direct` are the rules of a single pass, and `to_spill` and `from_spill` those of two. Throws
/// kLimitExceeded with the size needed if nothing fits; `held` is memory that the job holds
/// besides.
Passes choose_passes(const Plan& plan, const BlockRules& direct, const BlockRules& to_spill,
                     const BlockRules& from_spill, const BlockBudget& budget, std::int64_t held);

[[noreturn]] void fail_budget(std::int64_t needed, std::int64_t available);

}  // namespace restride
