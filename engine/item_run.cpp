#include "engine/item_run.h"

#include <cstring>

#include "base/dtype.h"
#include "engine/dense_run.h"
#include "engine/executor.h"
#include "engine/loader.h"
#include "plan/staging.h"

namespace restride {
namespace {

/// Bounds the descriptors of one block, which the budget does not count.
constexpr std::int64_t kMostItemsPerBlock = 2048;

std::array<std::byte, 8> encode_fill(Backend& cpu, double fill, DType type) {
  std::array<std::byte, 8> element{};
  if (is_float(type)) {
    const Transform convert{.source_type = DType::kFloat64};
    cpu.prepare({.compute_type = DType::kFloat64, .output_type = type})
        ->run({.input = std::as_bytes(std::span(&fill, 1)),
               .rows = 1,
               .row_bytes = sizeof(fill),
               .pitch = sizeof(fill),
               .transforms = {&convert, 1},
               .output = element.data(),
               .output_bytes = size_of(type)});
  } else {
    // The planner checked the range, so the low bytes are the value in any width.
    const auto bits = fill < 0 ? static_cast<std::uint64_t>(static_cast<std::int64_t>(fill))
                               : static_cast<std::uint64_t>(fill);
    std::memcpy(element.data(), &bits, sizeof(bits));
  }
  return element;
}

/// Consecutive items that make one block.
struct Group {
  std::int64_t first_item = 0;
  std::int64_t items = 0;
  /// In the flattened result.
  std::int64_t first_element = 0;
  std::int64_t elements = 0;
  std::int64_t staged_bytes = 0;
  std::int64_t scratch_bytes = 0;
  std::int64_t decoded_bytes = 0;
  std::int64_t planes = 0;
};

class ItemRun {
 public:
  ItemRun(JobContext& context, const Compute& compute, const JobPlan& whole,
          const std::function<Plan(std::int64_t)>& plan_of, double fill, Sink& sink,
          const SinkNeeds& needs, ProgressRange progress)
      : context_(context),
        compute_(compute),
        plan_of_(plan_of),
        sink_(sink),
        needs_{.order = needs.order,
               .run_bytes = needs.run_bytes,
               .scratch_bytes = needs.scratch_bytes},
        progress_(progress),
        count_(whole.items->size()),
        padded_(whole.result.pack == Packing::kPadded),
        element_size_(size_of(compute.arithmetic.output_type)),
        fill_(encode_fill(*context.resources.options.cpu, fill, compute.arithmetic.output_type)) {
    if (padded_) slot_ = Dims::of(std::span(whole.padded.shape).subspan(1));
  }

  void run() {
    const std::int64_t most =
        std::min({context_.limit_bytes(), context_.comfortable_bytes() / context_.window,
                  std::int64_t{256} << 20});
    std::int64_t next_element = 0;
    for (std::int64_t item = 0; item < count_; ++item) {
      if (item % 4096 == 0) context_.check_cancelled();
      const Plan plan = plan_of_(item);
      const Group alone = group_of(plan, item, next_element);
      next_element += alone.elements;
      const std::int64_t target = block_target_bytes(context_, compute_, plan.storage,
                                                     checked_product(count_, alone.staged_bytes));
      // A few large items keep more threads busy when each is cut up.
      const bool worth_cutting =
          (alone.staged_bytes > 2 * target && count_ < context_.window) ||
          (alone.planes > context_.window &&
           alone.decoded_bytes > context_.window * most_decoded_bytes(target));
      if (alone.staged_bytes > 0 && (worth_cutting || cost(alone) > most)) {
        run_groups();
        run_large(plan, alone);
      } else {
        add(alone, target, most);
      }
    }
    run_groups();
  }

 private:
  Dims slot_of(const Plan& plan) const { return padded_ ? slot_ : plan.extents(); }

  Group group_of(const Plan& plan, std::int64_t item, std::int64_t first_element) const {
    Group group{item, 1, first_element, volume(slot_of(plan))};
    const Box box = Box::whole(plan.extents());
    if (volume(box.extent) == 0) return group;
    const Staging staging(plan, box);
    group.staged_bytes = round_up(staging.bytes(), 16);
    group.scratch_bytes = load_scratch_bytes(plan.storage);
    group.decoded_bytes = staging.decoded_bytes(plan.storage);
    group.planes = volume(staging.plane_counts);
    return group;
  }

  Footprint footprint(const Group& group) const {
    return {group.staged_bytes + group.scratch_bytes,
            checked_product(group.elements, element_size_), needs_.scratch_bytes};
  }
  std::int64_t cost(const Group& group) const {
    // A card also holds a descriptor for each item.
    return footprint(group).total() +
           (compute_.on_device() ? kCardOverheadBytes + 1024 * group.items : 0);
  }

  void add(const Group& item, std::int64_t target, std::int64_t most) {
    if (!groups_.empty()) {
      Group joined = groups_.back();
      ++joined.items;
      joined.elements += item.elements;
      joined.staged_bytes += item.staged_bytes;
      joined.decoded_bytes += item.decoded_bytes;
      joined.scratch_bytes = std::max(joined.scratch_bytes, item.scratch_bytes);
      if (joined.items <= kMostItemsPerBlock && cost(joined) <= most &&
          std::max(joined.staged_bytes, joined.elements) <= target &&
          joined.decoded_bytes <= most_decoded_bytes(target)) {
        groups_.back() = joined;
        return;
      }
    }
    groups_.push_back(item);
  }

  ProgressRange progress_of(std::int64_t first_item, std::int64_t end_item) const {
    const auto total = static_cast<double>(count_);
    return progress_.part(static_cast<double>(first_item) / total,
                          static_cast<double>(end_item) / total);
  }

  void run_groups() {
    std::erase_if(groups_, [](const Group& group) { return group.elements == 0; });
    if (groups_.empty()) return;
    Footprint largest{.extra = needs_.scratch_bytes};
    for (const Group& group : groups_) {
      largest.input = std::max(largest.input, footprint(group).input);
      largest.output = std::max(largest.output, footprint(group).output);
    }
    if (largest.total() > context_.limit_bytes()) {
      fail_budget(context_.held_bytes + largest.total(),
                  context_.held_bytes + context_.limit_bytes());
    }
    execute(context_,
            {.blocks = std::ssize(groups_),
             .footprint = largest,
             .pinned = compute_.on_device(),
             .order = needs_.order,
             .produce = [&](std::int64_t block,
                            const BlockMemory& memory) { return produce(groups_[block], memory); }},
            progress_of(groups_[0].first_item, groups_.back().first_item + groups_.back().items));
    groups_.clear();
  }

  Delivery produce(const Group& group, const BlockMemory& memory) const {
    const std::span input =
        memory.input ? memory.input->bytes(compute_.pin_for()) : std::span<std::byte>();
    const std::span output =
        memory.output->bytes(compute_.pin_for()).first(group.elements * element_size_);
    const std::vector<Transform> transforms = load(group, input);
    if (transforms.empty()) {
      for (std::size_t at = 0; at < output.size(); ++at) output[at] = fill_[at % element_size_];
    } else {
      compute_.run(context_, {.input = input.first(group.staged_bytes),
                              .rows = 1,
                              .row_bytes = group.staged_bytes,
                              .pitch = group.staged_bytes,
                              .transforms = transforms,
                              .output = output.data(),
                              .output_bytes = std::ssize(output),
                              .fill = padded_ ? std::optional(fill_) : std::nullopt});
    }
    const Box box = padded_ ? with_items(Box::whole(slot_), group)
                            : Box{{group.first_element}, {group.elements}};
    return [this, block = Block{0, box, output, memory.output}] { sink_.write(block); };
  }

  std::vector<Transform> load(const Group& group, std::span<std::byte> input) const {
    const StageTimer timer(context_.resources.read_ns);
    std::vector<Transform> transforms;
    transforms.reserve(group.items);
    std::int64_t source_offset = 0;
    std::int64_t target_offset = 0;
    for (std::int64_t item = group.first_item; item < group.first_item + group.items; ++item) {
      const Plan plan = plan_of_(item);
      const Box box = Box::whole(plan.extents());
      if (volume(box.extent) > 0) {
        const Staging staging(plan, box);
        context_.bytes_read += load_rows(*plan.source, staging, input.subspan(source_offset),
                                         input.subspan(group.staged_bytes));
        Transform& transform = transforms.emplace_back(
            lower(plan, box, staged_layout(plan, box, staging.row_bytes),
                  dense_strides(slot_of(plan), element_size_), compute_.references));
        transform.source_offset += source_offset;
        transform.target_offset += target_offset;
        source_offset += round_up(staging.bytes(), 16);
      }
      target_offset += volume(slot_of(plan)) * element_size_;
    }
    return transforms;
  }

  /// Puts the axis of the items before a box of one item.
  static Box with_items(const Box& within, const Group& group) {
    Box box{{group.first_item}, {group.items}};
    for (std::size_t at = 0; at < within.extent.size(); ++at) {
      box.origin.push_back(within.origin[at]);
      box.extent.push_back(within.extent[at]);
    }
    return box;
  }

  void run_large(const Plan& plan, const Group& item) {
    const Dims shape = slot_of(plan);
    const auto write = [&](const Block& block) {
      if (padded_) {
        sink_.write({0, with_items(block.box, item), block.bytes, block.owner});
        return;
      }
      for_each_run(
          block.box, shape, 1, [&](std::int64_t at, std::int64_t in_block, std::int64_t count) {
            sink_.write({0,
                         {{item.first_element + at}, {count}},
                         block.bytes.subspan(in_block * element_size_, count * element_size_),
                         block.owner});
          });
    };
    run_dense(context_, compute_, plan, {shape, fill_, needs_, write},
              progress_of(item.first_item, item.first_item + 1));
  }

  JobContext& context_;
  const Compute& compute_;
  const std::function<Plan(std::int64_t)>& plan_of_;
  Sink& sink_;
  const SinkNeeds needs_;
  const ProgressRange progress_;
  const std::int64_t count_;
  const bool padded_;
  const std::int64_t element_size_;
  const std::array<std::byte, 8> fill_;
  /// The extents that each padded item takes.
  Dims slot_;
  std::vector<Group> groups_;
};

void write_table(Sink& sink, std::size_t array, const Dims& shape,
                 std::vector<std::int64_t> values) {
  if (values.empty()) return;
  const auto owner = std::make_shared<const std::vector<std::int64_t>>(std::move(values));
  sink.write({array, Box::whole(shape), std::as_bytes(std::span(*owner)), owner});
}

}  // namespace

void run_items(JobContext& context, const Compute& compute, const JobPlan& whole,
               const std::function<Plan(std::int64_t)>& plan_of, double fill, Sink& sink,
               const SinkNeeds& needs, ProgressRange progress) {
  ItemRun(context, compute, whole, plan_of, fill, sink, needs, progress).run();
}

void write_ragged_tables(const JobPlan& whole, Sink& sink) {
  const std::int64_t count = whole.items->size();
  const std::int64_t rank = std::ssize(whole.result.axes);
  std::vector<std::int64_t> offsets{0};
  for (std::int64_t item = 0; item < count; ++item) {
    offsets.push_back(offsets.back() +
                      volume(std::span(whole.item_shapes).subspan(item * rank, rank)));
  }
  write_table(sink, 1, {count + 1}, std::move(offsets));
  write_table(sink, 2, {count, rank}, whole.item_shapes);
}

}  // namespace restride
