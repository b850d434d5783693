#include <set>

#include "plan/pass_draft.h"

namespace restride {
namespace {

/// The copy is written and read back, so it must save several times its own size.
constexpr double kLeastGain = 3;
constexpr std::int64_t kCellBytes = std::int64_t{1} << 20;

/// A box of a source's dimensions, as a view with one axis for each.
View view_of_stored(const Source& source, const Box& box) {
  View view(source);
  view.axes = {};
  view.order = first_axes(box.origin.size());
  for (const std::size_t dimension : view.order) {
    view.axes.push_back({.place = {dimension, 1},
                         .size = source.spec().stored_shape[dimension],
                         .start = box.origin[dimension],
                         .count = box.extent[dimension]});
  }
  return view;
}

/// The box that holds every region and starts on a chunk, unless it lies within one.
Box span_of(const ItemList& regions, const ArraySpec& spec, double& decoded_bytes) {
  const std::size_t rank = spec.stored_shape.size();
  Dims lowest(rank, INT64_MAX);
  Dims highest(rank, 0);
  for (std::int64_t region = 0; region < regions.size(); ++region) {
    const View view = regions.view(region);
    const Staging staging(view);
    decoded_bytes += static_cast<double>(staging.decoded_bytes());
    for (std::size_t dimension = 0; dimension < rank; ++dimension) {
      lowest[dimension] = std::min(lowest[dimension], staging.region.along(dimension).front());
      highest[dimension] = std::max(highest[dimension], staging.region.along(dimension).back());
    }
  }
  Box span{lowest, highest};
  for (std::size_t dimension = 0; dimension < rank; ++dimension) {
    const std::int64_t chunk = spec.chunk[dimension];
    std::int64_t& origin = span.origin[dimension];
    if (origin / chunk != highest[dimension] / chunk) origin -= origin % chunk;
    span.extent[dimension] = highest[dimension] + 1 - origin;
  }
  return span;
}

/// Whole chunks, and several of them within a plane where they are small.
Dims cell_of(const Dims& span, const ArraySpec& spec) {
  Dims cell = Box::whole(Dims::of(spec.chunk)).clipped(span).extent;
  for (std::size_t dimension = span.size(); dimension-- > 0 && dimension + 2 >= span.size();) {
    while (cell[dimension] < span[dimension] &&
           2 * volume(cell) * spec.element_size() <= kCellBytes) {
      cell[dimension] = std::min(2 * cell[dimension], span[dimension]);
    }
  }
  return cell;
}

}  // namespace

std::optional<Operand> plan_decoded_copy(Planning& planning, const ItemList& regions) {
  const View first = regions.view(0);
  const ArraySpec& spec = *first.spec;
  if (spec.is_plain()) return std::nullopt;
  double separately = 0;
  const Box span = span_of(regions, spec, separately);
  const Grid cells = tiling(span.extent, cell_of(span.extent, spec));
  std::set<std::int64_t> wanted;
  for (std::int64_t region = 0; region < regions.size(); ++region) {
    const View view = regions.view(region);
    for_each_cell(Staging(view).region, span.origin, cells.shape, cells.extent,
                  [&](std::int64_t cell) { wanted.insert(cell); });
  }

  const auto copy = std::make_shared<ScratchSpec>(ScratchSpec{
      {spec.info, spec.places, spec.stored_shape, std::vector<std::int64_t>(spec.chunk.size(), 1),
       Encoding::plain(spec.element_size())},
      cells,
      span.origin,
      {wanted.begin(), wanted.end()}});
  const View view = view_of_stored(*first.source, span);
  const ArrayTask task{
      {}, view, MapStage::moving(Site::kHost, view.dtype()), output_to(Operand::of(copy))};
  const double once =
      static_cast<double>(Staging(first_block(view, cells.extent)).decoded_bytes()) *
      static_cast<double>(wanted.size());
  const std::int64_t cost = PassDraft(planning, task).cost(cells.extent);
  const bool in_memory = copy->bytes() <= planning.scratch_room(std::max(cost, kSmallBlock)) / 2;
  // Without the copy the job is only slower.
  if (separately < kLeastGain * once || cost > planning.limit() ||
      (!in_memory && copy->bytes() > planning.machine.free_scratch_bytes())) {
    return std::nullopt;
  }
  copy->space = planning.add_space({copy->bytes(), in_memory});
  Pass& pass = planning.schedule.passes.emplace_back(PassDraft(planning, task).finish(cells));
  std::get<Boxes>(pass.blocks).only = copy->only;
  pass.share = once;
  return Operand::of(copy);
}

}  // namespace restride
