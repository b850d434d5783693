#include "base/fail.h"
#include "plan/planning.h"

namespace restride {
namespace {

/// Bounds the descriptors of one block, which the budget does not count.
constexpr std::int64_t kMostItemsPerBlock = 2048;
/// Bounds the schedule, which the budget does not count either.
constexpr std::size_t kMostReducingPasses = 20'000;

/// A group, with what decides whether it may grow.
struct GroupDraft {
  ItemGroup group;
  std::int64_t scratch_bytes = 0;
  std::int64_t decoded_bytes = 0;
  /// For a device that decodes: the chunks' most bytes, their number, and the number that it needs.
  std::int64_t stored_bytes = 0;
  std::int64_t streams = 0;
  std::int64_t fewest_streams = 0;
};

/// Whether one grid serves both views.
bool are_alike(const View& one, const View& other) {
  const auto same = [&](const ViewAxis& left, const ViewAxis& right) {
    return left.name == right.name && left.count == right.count && left.step == right.step &&
           left.bin == right.bin &&
           (left.start == right.start || one.spec->chunk[left.place.dimension] == 1);
  };
  return one.spec == other.spec && one.order == other.order &&
         std::ranges::equal(one.axes, other.axes, same);
}

class ItemPlanner {
 public:
  ItemPlanner(Planning& planning, const JobPlan& whole, const Operand& from, const MapStage& map,
              const Output& output)
      : planning_(planning),
        items_(*whole.items),
        from_(from),
        map_(map),
        output_(output),
        most_(std::min({planning.limit(), planning.comfortable() / planning.machine.window,
                        std::int64_t{256} << 20})) {
    if (whole.result.pack == Packing::kPadded && output.to.kind != Operand::Kind::kCounts) {
      slot_ = Dims::of(std::span(whole.padded->info.shape).subspan(1));
    }
  }

  void plan() {
    const std::int64_t count = items_.size();
    const int window = planning_.machine.window;
    std::int64_t next_element = 0;
    for (std::int64_t item = 0; item < count; ++item) {
      const View view = from_.bind(items_.view(item));
      GroupDraft alone{{{item, 1, next_element}, volume(slot_.value_or(view.extents()))}};
      next_element += alone.group.elements;
      alone.group.has_padding = alone.group.elements != volume(view.extents());
      std::int64_t planes = 0;
      if (volume(view.extents()) > 0) {
        const Staging staging(view);
        alone.group.staged_bytes = round_up(staging.bytes(), 16);
        alone.scratch_bytes = DecodeStage::scratch_bytes(*view.spec, staging);
        alone.decoded_bytes = staging.decoded_bytes();
        planes = staging.region.along(0).size();
        offer_to_device(*view.spec, staging, alone);
      }
      const std::int64_t staged = alone.group.staged_bytes;
      const std::int64_t target =
          planning_.budget(map_.site, *view.spec, checked_product(count, staged)).target;
      // A few large items keep more threads busy when each is cut up.
      const bool worth_cutting =
          (staged > 2 * target && count < window) ||
          (planes > window && alone.decoded_bytes > window * most_decoded_bytes(target));
      if (staged > 0 && (worth_cutting || view.reduction() || cost(alone) > most_)) {
        add_groups();
        add_large(view, alone.group.items);
      } else {
        add_small(alone, target);
      }
    }
    add_groups();
  }

 private:
  void offer_to_device(const ArraySpec& spec, const Staging& staging, GroupDraft& item) const {
    // What a writer's padding and a decoder's look ahead add to a chunk.
    constexpr std::int64_t kChunkSlack = 32;
    const Backend& backend = planning_.backend(map_.site);
    if (spec.is_plain() || !backend.can_decode(spec.encoding, spec.element_size())) return;
    // The host filters the items of a group.
    if (staging.is_filtered()) return;
    item.group.pitch = staging.row_bytes;
    item.streams = ceil_div(item.decoded_bytes, spec.max_decoded_bytes);
    item.stored_bytes = checked_product(item.streams, spec.max_stored_bytes + kChunkSlack);
    item.fewest_streams = backend.fewest_streams(spec.encoding.codec, planning_.machine.window);
    if (cost(item) > most_) item.group.pitch = 0;
  }

  Footprint footprint(const GroupDraft& draft) const {
    return {std::max(draft.group.staged_bytes + draft.scratch_bytes,
                     draft.group.pitch > 0 ? draft.stored_bytes : 0),
            checked_product(draft.group.elements, size_of(map_.arithmetic.output_type))};
  }

  std::int64_t cost(const GroupDraft& draft) const {
    // A card also holds a descriptor for each item.
    std::int64_t on_card = kCardOverheadBytes + 1024 * draft.group.items.count;
    if (draft.group.pitch > 0) on_card += draft.group.staged_bytes + 2 * draft.decoded_bytes;
    return footprint(draft).total() + (map_.site == Site::kDevice ? on_card : 0);
  }

  void add_small(const GroupDraft& item, std::int64_t target) {
    extends_last_pass_ = false;
    if (!groups_.empty()) {
      GroupDraft joined = groups_.back();
      ItemGroup& group = joined.group;
      ++group.items.count;
      group.elements += item.group.elements;
      group.staged_bytes += item.group.staged_bytes;
      group.has_padding |= item.group.has_padding;
      if (group.pitch != item.group.pitch) group.pitch = 0;
      joined.decoded_bytes += item.decoded_bytes;
      joined.stored_bytes += item.stored_bytes;
      joined.streams += item.streams;
      joined.fewest_streams = std::max(joined.fewest_streams, item.fewest_streams);
      joined.scratch_bytes = std::max(joined.scratch_bytes, item.scratch_bytes);
      if (group.items.count <= kMostItemsPerBlock && cost(joined) <= most_ &&
          std::max(group.staged_bytes, group.elements) <= target &&
          joined.decoded_bytes <= most_decoded_bytes(target)) {
        groups_.back() = joined;
        return;
      }
    }
    groups_.push_back(item);
  }

  void add_groups() {
    Pass pass{.from = from_,
              .blocks = std::vector<ItemGroup>(),
              .chain = {.map = map_, .output_type = map_.arithmetic.output_type},
              .output = output_,
              .flight_bytes = planning_.comfortable()};
    pass.output.shape = slot_.value_or(Dims());
    if (!groups_.empty() && items_.view(0).outliers) pass.chain.stencil.emplace();
    auto& groups = std::get<std::vector<ItemGroup>>(pass.blocks);
    for (GroupDraft& draft : std::exchange(groups_, {})) {
      if (draft.group.elements == 0) continue;
      if (draft.streams < draft.fewest_streams) draft.group.pitch = 0;
      if (draft.group.pitch > 0) pass.chain.decode.site = Site::kDevice;
      groups.push_back(draft.group);
      pass.footprint = pass.footprint.joined(footprint(draft));
      pass.share += static_cast<double>(draft.decoded_bytes);
    }
    if (groups.empty()) return;
    // A group is one range of the result. Only a kernel can fill one that stages nothing there.
    const SinkNeeds& needs = output_.needs;
    if (needs.memory != nullptr && std::ranges::count(groups, 0, &ItemGroup::staged_bytes) == 0 &&
        (planning_.backend(map_.site).writes_in_place(needs.placement) ||
         needs.placement.kind == Placement::Kind::kPinnedHost)) {
      pass.handover = Handover::kInPlace;
      pass.footprint.output = 0;
    }
    if (pass.footprint.total() > planning_.limit()) planning_.refuse(pass.footprint.total());
    planning_.schedule.passes.push_back(std::move(pass));
  }

  void add_large(const View& view, const ItemSlots& item) {
    std::vector<Pass>& passes = planning_.schedule.passes;
    if (extends_last_pass_ && are_alike(std::get<Boxes>(passes.back().blocks).view, view)) {
      Pass& last = passes.back();
      last.share += last.share / static_cast<double>(last.output.items->count++);
      return;
    }
    ArrayTask task{from_, view, map_, output_};
    task.output.shape = slot_.value_or(view.extents());
    task.output.items = item;
    // An item's boxes are not the array's, so they always go through the sink.
    task.output.needs.memory = nullptr;
    const std::size_t before = passes.size();
    plan_array(planning_, task);
    extends_last_pass_ = passes.size() == before + 1;
    if (view.reduction() && passes.size() > kMostReducingPasses) {
      fail(ErrorCode::kLimitExceeded,
           "with --project or --bin-mode max|min, these {} items need more than the limit of {} "
           "passes: select fewer, or leave out --pack",
           items_.size(), kMostReducingPasses);
    }
  }

  Planning& planning_;
  const ItemList& items_;
  const Operand& from_;
  const MapStage& map_;
  const Output& output_;
  /// The most that one group may take.
  const std::int64_t most_;
  /// The extents that each padded item takes.
  std::optional<Dims> slot_;
  std::vector<GroupDraft> groups_;
  /// Whether the last pass makes the item before this one, and nothing else does.
  bool extends_last_pass_ = false;
};

}  // namespace

void plan_items(Planning& planning, const JobPlan& whole, const Operand& from, const MapStage& map,
                const Output& output) {
  ItemPlanner(planning, whole, from, map, output).plan();
}

}  // namespace restride
