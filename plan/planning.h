#pragma once

// What the planner's files share.

#include <cstdint>
#include <memory>
#include <optional>

#include "plan/blocking.h"
#include "plan/planner.h"

namespace restride {

/// A block of this size is no reason for another plan, however few of them there are.
inline constexpr std::int64_t kSmallBlock = std::int64_t{8} << 20;
/// A block grows to this size for the sake of having enough streams to decode.
inline constexpr std::int64_t kMostForStreams = std::int64_t{64} << 20;
/// What a block takes on a card beside its pixels: counters, scan totals and alignment.
inline constexpr std::int64_t kCardOverheadBytes = std::int64_t{48} << 10;

/// Whether a device would have this many of the view's chunks under way at once.
bool has_enough_streams(const View& view, std::int64_t fewest);

/// A schedule in the making.
struct Planning {
  const Machine& machine;
  Schedule schedule;
  /// For the references, and for scratch memory that the passes being planned run beside.
  std::int64_t held_bytes = 0;

  Site site() const { return machine.device != nullptr ? Site::kDevice : Site::kHost; }
  const Backend& backend(Site at) const {
    return at == Site::kDevice ? *machine.device : *machine.host;
  }
  std::int64_t limit() const { return machine.memory_bytes - held_bytes; }
  std::int64_t comfortable() const {
    return std::min(machine.comfortable_bytes - held_bytes, limit());
  }
  /// For blocks at `at` out of `total_bytes` of an array.
  BlockBudget budget(Site at, const ArraySpec& spec, std::int64_t total_bytes) const;
  /// Whether the device would decode this view's chunks for a map stage at `at`.
  bool decodes_on_device(Site at, const View& view) const;

  /// The scratch memory that leaves room for blocks of this size.
  std::int64_t scratch_room(std::int64_t block_bytes) const;
  /// Adds a space. One in memory is held until the caller gives `held_bytes` its old value.
  std::size_t add_space(const ScratchSpace& space);
  /// Whether `add_array` would keep an array of this size in memory. The blocks on either side are
  /// not known yet, so a tight budget is left to them.
  bool has_room_for(std::int64_t bytes) const { return bytes <= scratch_room(kSmallBlock) / 2; }
  /// Adds a row-major scratch array that is written in `shape`, in memory if there is ample room.
  Operand add_array(ArraySpec spec, const Dims& shape);

  /// Sets memory aside for the whole job.
  void hold(std::int64_t bytes) {
    constexpr std::int64_t kRoomForBlocks = std::int64_t{1} << 20;
    held_bytes += bytes;
    if (limit() <= 0) refuse(kRoomForBlocks);
  }

  [[noreturn]] void refuse(std::int64_t block_bytes) const {
    fail_budget(held_bytes + block_bytes, machine.memory_bytes);
  }
};

/// All of a row-major scratch array, as the end of a pass.
Output output_to(const Operand& array);

/// One dense array to make.
struct ArrayTask {
  Operand from;
  View view;
  MapStage map;
  Output output;
  /// The part of the output to make, padding included; all of it if absent.
  std::optional<Box> part;

  const Dims& shape() const { return part ? part->extent : output.shape; }
  bool is_padded() const { return shape() != view.extents(); }
};

/// Adds the passes that make an array: one where blocks suit both its ends, and else two.
void plan_array(Planning& planning, const ArrayTask& task);

/// The same for a job's result, whose sink may ask for encoded chunks and a pyramid.
void plan_output(Planning& planning, ArrayTask task);

/// Adds the passes that make ragged `values`, or a padded array as `JobPlan::padded` lays it out.
void plan_items(Planning& planning, const JobPlan& whole, const Operand& from, const MapStage& map,
                const Output& output);

/// Adds the passes that combine the dark and the flats.
void plan_references(Planning& planning, const ReferenceSpec& references);

/// Holds the numbers for each frame, and adds the passes that take the means of `--air`.
void plan_frame_numbers(Planning& planning, const JobPlan& whole, const Operand& from);

/// Regions that share chunks would each decode them. Where that is most of the work, this adds a
/// pass that decodes them once, and returns the copy to read in place of the stack.
std::optional<Operand> plan_decoded_copy(Planning& planning, const ItemList& regions);

}  // namespace restride
