#include "engine/spill.h"

namespace restride {

Spill::Spill(JobContext& context, const Plan& plan, const Grid& second_pass,
             std::int64_t block_bytes)
    : context_(context),
      plan_(plan),
      axes_(selection_only(plan).order),
      element_size_(size_of(plan.series->dtype)),
      copy_(*context.resources.options.cpu, plan.series->dtype) {
  Dims extents;
  for (const PlanAxis& axis : plan.axes) extents.push_back(axis.count);
  for (std::size_t at = 0; at < plan.order.size(); ++at) {
    const std::size_t axis = plan.order[at];
    extents[axis] = std::min(extents[axis], second_pass.extent[at] * plan.axes[axis].bin);
  }
  for (const std::size_t axis : axes_) {
    shape_.push_back(plan.axes[axis].count);
    tile_extent_.push_back(extents[axis]);
  }

  const std::int64_t bytes = checked_product(volume(shape_), element_size_);
  if (bytes + block_bytes <= context.comfortable_bytes()) {
    reservation_ = context.resources.memory->try_reserve(
        bytes, context.resources.options.memory_bytes / 2, {});
  }
  if (reservation_) {
    data_ = memory_.emplace(bytes).bytes().data();
    context.held_bytes += bytes;
  } else {
    file_.emplace(context.resources, bytes);
  }
}

std::int64_t Spill::offset_of(const Box& tile) const {
  // Before a tile lie whole slabs, then whole rows of tiles within its slab, and so on.
  const Dims strides = dense_strides(shape_, element_size_);
  std::int64_t offset = 0;
  std::int64_t thickness = 1;
  for (std::size_t at = 0; at < shape_.size(); ++at) {
    offset += thickness * tile.origin[at] * strides[at];
    thickness *= tile.extent[at];
  }
  return offset;
}

void Spill::write(const Box& box, const std::byte* bytes, std::byte* bounce) const {
  const std::size_t rank = shape_.size();
  const Dims box_strides = dense_strides(box.extent, element_size_);
  Dims first_tile;
  Dims tile_counts;
  for (std::size_t at = 0; at < rank; ++at) {
    first_tile.push_back(box.origin[at] / tile_extent_[at]);
    tile_counts.push_back(ceil_div(box.origin[at] + box.extent[at], tile_extent_[at]) -
                          first_tile[at]);
  }
  Dims index(rank, 0);
  do {
    Box tile = box;
    Box piece = box;
    const std::byte* from = bytes;
    for (std::size_t at = 0; at < rank; ++at) {
      tile.origin[at] = (first_tile[at] + index[at]) * tile_extent_[at];
      tile.extent[at] = std::min(tile_extent_[at], shape_[at] - tile.origin[at]);
      const std::int64_t start = std::max(box.origin[at], tile.origin[at]);
      piece.origin[at] = start - tile.origin[at];
      piece.extent[at] =
          std::min(box.origin[at] + box.extent[at], tile.origin[at] + tile.extent[at]) - start;
      from += (start - box.origin[at]) * box_strides[at];
    }
    const std::int64_t tile_offset = offset_of(tile);
    if (memory_) {
      const Dims tile_strides = dense_strides(tile.extent, element_size_);
      copy_(piece.extent, from, box_strides, data_ + tile_offset + dot(piece.origin, tile_strides),
            tile_strides);
      continue;
    }
    copy_(piece.extent, from, box_strides, bounce, dense_strides(piece.extent, element_size_));
    for_each_run(piece, tile.extent, element_size_,
                 [&](std::int64_t offset, std::int64_t in_piece, std::int64_t count) {
                   file_->descriptor().write_at(
                       tile_offset + offset, {bounce + in_piece, static_cast<std::size_t>(count)});
                 });
  } while (advance(index, tile_counts));
}

SourceLayout Spill::read(const Box& box, std::span<std::byte> tile) const {
  Box wanted = Box::whole(shape_);
  for (std::size_t at = 0; at < axes_.size(); ++at) {
    const auto* found = std::find(plan_.order.begin(), plan_.order.end(), axes_[at]);
    if (found == plan_.order.end()) continue;
    const auto in_box = static_cast<std::size_t>(found - plan_.order.begin());
    wanted.origin[at] = box.origin[in_box] * plan_.axes[axes_[at]].bin;
    wanted.extent[at] = box.extent[in_box] * plan_.axes[axes_[at]].bin;
  }
  if (memory_) {
    std::copy_n(data_ + offset_of(wanted), tile.size(), tile.data());
  } else {
    file_->descriptor().read_at(offset_of(wanted), tile);
  }
  const Dims strides = dense_strides(wanted.extent, element_size_);
  SourceLayout layout{0, Dims(axes_.size(), 0)};
  for (std::size_t at = 0; at < axes_.size(); ++at) layout.strides[axes_[at]] = strides[at];
  return layout;
}

}  // namespace restride
