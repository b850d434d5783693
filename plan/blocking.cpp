#include "plan/blocking.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/fail.h"
#include "base/text.h"
#include "plan/staging.h"

namespace restride {
namespace {

/// Shorter reads are dominated by the system call, so a spill is quicker.
constexpr std::int64_t kShortestRead = std::int64_t{4} << 10;
/// Reads, and the pieces of a spill, are lengthened to this where memory allows.
constexpr std::int64_t kGoodRead = std::int64_t{64} << 10;
/// A box this small is no reason for a second pass, however few boxes there are.
constexpr std::int64_t kSmallBlock = std::int64_t{8} << 20;
constexpr std::int64_t kLargeBlock = std::int64_t{64} << 20;

/// Cutting an axis at `phase + k * period` splits no segment that is decoded whole.
struct Cuts {
  std::int64_t period = 1;
  std::int64_t phase = 0;
};

Cuts source_cuts(const PlanAxis& axis, const Storage& storage) {
  if (axis.role == PlanAxis::Role::kPlane) return {};
  const Cuts whole{axis.extent(), 0};
  const bool is_row = axis.role == PlanAxis::Role::kRow;
  const std::int64_t unit = is_row ? storage.unit_rows : storage.unit_columns;
  if (!is_row && storage.column_axes > 1 && axis.name == 'S') return whole;
  const std::int64_t span = std::lcm(unit, axis.stride) / axis.stride;
  if (span >= axis.size) return whole;
  if (std::abs(axis.step) >= span) return {};
  const std::int64_t period = span / std::gcd(span, std::abs(axis.step) * axis.bin);
  for (std::int64_t cut = 1; cut <= period && cut < axis.extent(); ++cut) {
    const std::int64_t after = axis.start + cut * axis.bin * axis.step;
    if (after / span != (after - axis.step) / span) return {period, cut % period};
  }
  return whole;
}

Cuts allowed_cuts(const Plan& plan, const BlockRules& rules, std::size_t at) {
  const PlanAxis& axis = plan.axes[plan.order[at]];
  Cuts cuts = rules.reads_source ? source_cuts(axis, plan.storage) : Cuts{};
  const std::int64_t unit = rules.unit.empty() ? 1 : std::min(rules.unit[at], rules.shape[at]);
  if (unit > 1) cuts = {cuts.phase == 0 ? std::lcm(cuts.period, unit) : rules.shape[at], 0};
  return {std::min(cuts.period, rules.shape[at]), cuts.phase};
}

AxisList memory_order(std::size_t rank) {
  AxisList order;
  for (std::size_t at = 0; at < rank; ++at) order.push_back(at);
  return order;
}

/// A box's contiguous run when memory follows `order`, and the axis that ends it, if any.
struct Run {
  std::int64_t elements = 1;
  std::optional<std::size_t> limited_by;
};

Run run_along(const AxisList& order, const Dims& extent, const Dims& shape) {
  Run run;
  for (std::size_t at = order.size(); at-- > 0 && !run.limited_by;) {
    run.elements *= extent[order[at]];
    if (extent[order[at]] < shape[order[at]]) run.limited_by = order[at];
  }
  return run;
}

void double_axis(Dims& extent, const Dims& shape, std::size_t axis) {
  extent[axis] = std::min(2 * extent[axis], shape[axis]);
}

void lengthen_run(const AxisList& order, std::int64_t elements, Dims& extent, const Dims& shape) {
  for (Run run = run_along(order, extent, shape); run.limited_by && run.elements < elements;
       run = run_along(order, extent, shape)) {
    double_axis(extent, shape, *run.limited_by);
  }
}

/// Stored bytes behind each element of a run along the source's fastest axis.
std::int64_t read_bytes_per_element(const Plan& plan) {
  std::int64_t bytes = size_of(plan.series->dtype);
  for (const PlanAxis& axis : plan.axes) {
    if (axis.role == PlanAxis::Role::kColumn) bytes *= axis.bin;
  }
  return bytes;
}

std::int64_t staged_bytes(const Plan& plan, const Dims& extent) {
  return Staging(plan, clip(Box::whole(extent), plan.extents())).bytes();
}

std::int64_t decoded_bytes(const Plan& plan, const Dims& extent) {
  return Staging(plan, clip(Box::whole(extent), plan.extents())).decoded_bytes(plan.storage);
}

std::int64_t box_count(const Dims& extent, const Dims& shape) {
  std::int64_t count = 1;
  for (std::size_t at = 0; at < shape.size(); ++at) count *= ceil_div(shape[at], extent[at]);
  return count;
}

}  // namespace

std::int64_t Grid::size() const {
  std::int64_t count = 1;
  for (std::size_t at = 0; at < shape.size(); ++at) {
    count *= ceil_div(shape[at] + shift[at], extent[at]);
  }
  return count;
}

Box Grid::box(std::int64_t index) const {
  Box result = Box::whole(shape);
  for (std::size_t step = walk.size(); step-- > 0;) {
    const std::size_t at = walk[step];
    const std::int64_t count = ceil_div(shape[at] + shift[at], extent[at]);
    const std::int64_t start = index % count * extent[at] - shift[at];
    index /= count;
    result.origin[at] = std::max<std::int64_t>(start, 0);
    result.extent[at] = std::min(start + extent[at], shape[at]) - result.origin[at];
  }
  return result;
}

Box clip(Box box, const Dims& extents) {
  for (std::size_t at = 0; at < extents.size(); ++at) {
    box.extent[at] = std::clamp<std::int64_t>(extents[at] - box.origin[at], 0, box.extent[at]);
  }
  return box;
}

Dims smallest_block(const Plan& plan, const BlockRules& rules, bool efficient) {
  const Dims& shape = rules.shape;
  Dims extent;
  for (std::size_t at = 0; at < shape.size(); ++at) {
    extent.push_back(allowed_cuts(plan, rules, at).period);
  }
  if (efficient) {
    // Decoded segments are read whole, so only plain ones can be read in pieces that are too short.
    if (rules.reads_source && plan.storage.max_decoded_bytes == 0) {
      lengthen_run(plan.stored_order(), kShortestRead / read_bytes_per_element(plan), extent,
                   shape);
    }
    lengthen_run(memory_order(shape.size()), rules.run, extent, shape);
  }
  bool inside = false;
  for (std::size_t at = 0; rules.contiguous && at < shape.size(); ++at) {
    if (inside) extent[at] = shape[at];
    inside |= extent[at] > 1;
  }
  return extent;
}

Grid make_grid(const Plan& plan, const BlockRules& rules, Dims extent, const BlockBudget& budget) {
  const Dims& shape = rules.shape;
  const AxisList in_memory = memory_order(shape.size());
  const AxisList stored = plan.stored_order();
  const std::int64_t most = std::min(budget.limit, budget.comfortable / (budget.threads + 1));
  while (true) {
    const Run written = run_along(in_memory, extent, shape);
    const Run read = run_along(stored, extent, shape);
    if (!written.limited_by) break;
    const bool short_reads =
        rules.reads_source && read.elements * read_bytes_per_element(plan) < kGoodRead;
    Dims larger = extent;
    double_axis(larger, shape,
                *(short_reads && !rules.contiguous ? read.limited_by : written.limited_by));
    const bool for_longer_reads = short_reads && box_count(larger, shape) >= 4 * budget.threads;
    const std::int64_t bytes = std::max(staged_bytes(plan, larger), volume(larger));
    if (bytes > (for_longer_reads ? std::max(kLargeBlock / 4, budget.target) : budget.target) ||
        rules.cost(larger) > most) {
      break;
    }
    if (rules.reads_source &&
        decoded_bytes(plan, larger) >
            std::max(most_decoded_bytes(budget.target), decoded_bytes(plan, extent))) {
      break;
    }
    extent = larger;
  }

  Grid grid{shape, extent, Dims(shape.size(), 0),
            rules.contiguous || !rules.reads_source ? in_memory : stored};
  for (std::size_t at = 0; at < shape.size(); ++at) {
    const Cuts cuts = allowed_cuts(plan, rules, at);
    if (cuts.phase != 0 && extent[at] < shape[at]) grid.shift[at] = cuts.period - cuts.phase;
  }
  return grid;
}

Plan selection_only(const Plan& plan) {
  Plan first = plan;
  first.order = {};
  for (std::size_t at = 0; at < first.axes.size(); ++at) {
    first.axes[at].bin = 1;
    first.axes[at].dropped = false;
    first.order.push_back(at);
  }
  first.order = first.stored_order();
  return first;
}

void fail_budget(std::int64_t needed, std::int64_t available) {
  // Rounded up, so that the figure can be typed as it stands.
  const bool large = needed > (std::int64_t{1} << 20);
  fail(ErrorCode::kLimitExceeded,
       "the memory budget of {} is too small: this request needs --memory {}{}",
       format_bytes(available), ceil_div(needed, std::int64_t{1} << (large ? 20 : 10)),
       large ? 'M' : 'K');
}

Passes choose_passes(const Plan& plan, const BlockRules& direct, const BlockRules& to_spill,
                     const BlockRules& from_spill, const BlockBudget& budget, std::int64_t held) {
  const Dims single = smallest_block(plan, direct, true);
  const std::int64_t single_cost = direct.cost(single);
  const std::int64_t in_flight =
      std::min(budget.comfortable / single_cost, box_count(single, direct.shape));
  if (single_cost <= budget.limit &&
      (2 * in_flight > budget.threads || single_cost <= kSmallBlock)) {
    return {std::nullopt, make_grid(plan, direct, single, budget)};
  }

  const Plan selecting = selection_only(plan);
  Dims first = smallest_block(selecting, to_spill, true);
  Dims second = smallest_block(plan, from_spill, true);
  if (to_spill.cost(first) > budget.limit) first = smallest_block(selecting, to_spill, false);
  if (from_spill.cost(second) > budget.limit) second = smallest_block(plan, from_spill, false);
  const std::int64_t spill_cost = std::max(to_spill.cost(first), from_spill.cost(second));
  if (single_cost <= budget.limit && single_cost <= 3 * spill_cost) {
    return {std::nullopt, make_grid(plan, direct, single, budget)};
  }
  if (spill_cost <= budget.limit) {
    // A piece, where a box of each pass meet, is about their product over the whole. Long pieces
    // matter more than keeping every thread busy.
    const auto whole = static_cast<double>(staged_bytes(plan, direct.shape));
    BlockBudget roomy = budget;
    roomy.target =
        std::max(budget.target, static_cast<std::int64_t>(2 * std::sqrt(whole * kGoodRead)));
    const Grid written = make_grid(selecting, to_spill, first, roomy);
    roomy.threads = std::min(budget.threads, 4);
    return {written, make_grid(plan, from_spill, second, roomy)};
  }

  const Dims least = smallest_block(plan, direct, false);
  if (direct.cost(least) > budget.limit) {
    fail_budget(held + std::min(direct.cost(least), spill_cost), held + budget.limit);
  }
  return {std::nullopt, make_grid(plan, direct, least, budget)};
}

}  // namespace restride
