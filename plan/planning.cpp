#include "plan/planning.h"

#include "kernels/card_streams.h"
#include "plan/staging.h"

namespace restride {
namespace {

bool has_room_for_streams(const ArraySpec& spec, std::int64_t streams) {
  return gpu::kLanes * std::max<std::int64_t>(kMostForStreams / spec.max_decoded_bytes, 1) >=
         streams;
}

}  // namespace

BlockBudget Planning::budget(Site at, const ArraySpec& spec, std::int64_t total_bytes) const {
  // On the CPU a block should stay in the cache; on a GPU it should outweigh its launches.
  const std::int64_t largest = std::int64_t{at == Site::kDevice ? 8 : 2} << 20;
  // Decoding on the host is slow enough to be worth sharing out in small pieces.
  const bool slow = !spec.is_plain() && at == Site::kHost;
  const std::int64_t smallest = std::int64_t{slow ? 128 : 1024} << 10;
  std::int64_t target = std::clamp(total_bytes / (2 * machine.window), smallest, largest);
  const Codec codec = spec.encoding.codec;
  if (const std::int64_t streams = backend(at).streams_per_block(codec);
      streams > 1 &&
      has_room_for_streams(spec, backend(at).fewest_streams(codec, machine.window))) {
    target =
        std::max(target, streams * std::min(spec.max_decoded_bytes, kMostForStreams / streams));
  }
  return {comfortable(), limit(), machine.window, target};
}

bool Planning::decodes_on_device(Site at, const View& view) const {
  const ArraySpec& spec = *view.spec;
  if (spec.is_plain() || !backend(at).can_decode(spec.encoding, spec.element_size())) return false;
  return has_enough_streams(view, backend(at).fewest_streams(spec.encoding.codec, machine.window));
}

bool has_enough_streams(const View& view, std::int64_t fewest) {
  return fewest == 1 || (has_room_for_streams(*view.spec, fewest) &&
                         Staging(view).decoded_bytes() / fewest >= view.spec->max_decoded_bytes);
}

std::int64_t Planning::scratch_room(std::int64_t block_bytes) const {
  const std::int64_t for_blocks =
      std::max(comfortable() / 4, std::min(machine.window, 4) * block_bytes);
  return std::min(comfortable() - for_blocks, machine.holdable_bytes - held_bytes);
}

std::size_t Planning::add_space(const ScratchSpace& space) {
  if (space.in_memory) held_bytes += space.bytes;
  schedule.spaces.push_back(space);
  return schedule.spaces.size() - 1;
}

Operand Planning::add_array(ArraySpec spec, const Dims& shape) {
  const auto array =
      std::make_shared<ScratchSpec>(ScratchSpec{std::move(spec), tiling(shape, shape)});
  array->space = add_space({array->bytes(), has_room_for(array->bytes())});
  return Operand::of(array);
}

Output output_to(const Operand& array) {
  return {.to = array,
          .shape = array.scratch->chunks.shape,
          .needs = {.order = SinkNeeds::Order::kConcurrent, .run_bytes = std::int64_t{64} << 10}};
}

}  // namespace restride
