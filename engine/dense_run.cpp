#include "engine/dense_run.h"

#include <cstring>

#include "engine/executor.h"
#include "engine/host_copy.h"
#include "engine/loader.h"
#include "engine/spill.h"
#include "plan/blocking.h"
#include "plan/staging.h"

namespace restride {
namespace {

using Order = SinkNeeds::Order;

/// One pass over a plan's boxes: from its source or a spill, to an output or a spill.
class DensePass {
 public:
  enum class Kind { kOnly, kToSpill, kFromSpill };

  DensePass(JobContext& context, const Compute& compute, const Plan& plan,
            const DenseOutput& output, Kind kind)
      : context_(context),
        compute_(compute),
        plan_(plan),
        output_(output),
        kind_(kind),
        extents_(plan.extents()),
        padded_(output.shape != extents_),
        element_size_(size_of(compute.arithmetic.output_type)),
        memory_(padded_ || output.csr != nullptr ? nullptr : output.needs.memory),
        in_place_(memory_ != nullptr && compute.backend.writes_in_place(output.needs.placement)),
        loads_result_(kind != Kind::kFromSpill && !compute.on_device() && !padded_ &&
                      output.csr == nullptr && stages_in_result_order(plan) &&
                      is_pure_move(compute.arithmetic, {.source_type = plan.series->dtype})),
        decodes_on_device_(
            kind != Kind::kFromSpill && plan.storage.max_decoded_bytes > 0 &&
            compute.backend.can_decode(plan.storage.typical, size_of(plan.series->dtype))),
        copy_(*context.resources.options.cpu, compute.arithmetic.output_type) {}

  BlockRules rules() const {
    // Into memory, runs of a few cache lines are enough.
    std::int64_t run_bytes = std::max<std::int64_t>(output_.needs.run_bytes, 256);
    // The cost of a write is spread over all the pixels that were binned into it.
    for (const PlanAxis& axis : plan_.axes) run_bytes /= axis.bin;
    if (kind_ != Kind::kFromSpill) {
      // And over those that a narrow selection decodes, where they are many times as many.
      const Staging all(plan_, Box::whole(extents_));
      run_bytes /= ceil_div(all.decoded_bytes(plan_.storage) / all.bytes(), 16);
    }
    BlockRules rules{.shape = output_.shape,
                     .contiguous = output_.needs.order == Order::kAscending && memory_ == nullptr,
                     .unit = output_.needs.unit,
                     .run = run_bytes / element_size_,
                     .reads_source = kind_ != Kind::kFromSpill,
                     .cost = [this](const Dims& extent) { return cost(extent); }};
    if (downloads_in_place(output_.shape)) {
      // Only a contiguous box can go straight into the array, with no copy on the host.
      BlockRules contiguous = rules;
      contiguous.contiguous = true;
      const std::int64_t most = std::min(context_.comfortable_bytes() / 4, std::int64_t{256} << 20);
      if (cost(smallest_block(plan_, contiguous, true)) <= most) return contiguous;
    }
    return rules;
  }

  std::int64_t cost(const Dims& extent) const {
    const Footprint host = footprint(extent);
    if (!compute_.on_device()) return host.total();
    // The card has the same budget, and holds pitched rows and the output.
    const Staging staging(plan_, clip(Box::whole(extent), extents_));
    const std::int64_t pitched = staging.rows() * compute_.backend.pitch_for(staging.row_bytes);
    const std::int64_t result = volume(extent) * element_size_;
    return std::max(host.total(), kCardOverheadBytes + pitched + result +
                                      (decodes_on_device_ ? 2 * host.input : 0) +
                                      (output_.csr != nullptr ? host.output : 0));
  }

  void run(const Grid& grid, const Spill* spill, ProgressRange progress) {
    spill_ = spill;
    const bool striped = kind_ == Kind::kOnly && output_.csr == nullptr;
    const std::int64_t parts = striped ? output_.part_count : 1;
    const std::int64_t part = striped ? output_.part : 0;
    Footprint largest = footprint(grid.extent);
    if (downloads_in_place(grid.extent)) largest.output = 0;
    execute(context_,
            {.blocks = ceil_div(grid.size() - part, parts),
             .footprint = largest,
             .pinned = compute_.on_device(),
             .order = memory_ != nullptr ? Order::kConcurrent : output_.needs.order,
             .produce =
                 [&](std::int64_t block, const BlockMemory& memory) {
                   return produce(grid.box(block * parts + part), memory);
                 }},
            progress);
  }

 private:
  /// The bytes of `load_rows`' scratch and of what is staged before it in the input buffer.
  Footprint footprint(const Dims& extent) const {
    const Box box = clip(Box::whole(extent), extents_);
    Footprint result{.output = checked_product(volume(extent), element_size_),
                     .extra = output_.needs.scratch_bytes};
    if (output_.csr != nullptr) result.output = output_.csr->buffer_bytes(volume(extent));
    if (kind_ == Kind::kFromSpill) {
      result.input = tile_bytes(box);
    } else {
      const std::int64_t staged = round_up(Staging(plan_, box).bytes(), 64);
      result.input = (loads_result_ ? 0 : staged) + load_scratch_bytes(plan_.storage);
      // Noise grows under LZW. A block whose stored bytes do not fit is decoded on the host.
      if (decodes_on_device_) result.input = std::max(result.input, staged + staged / 2);
      if (kind_ == Kind::kToSpill) result.input = std::max(result.input, result.output);
    }
    if (in_place_ && !loads_result_) result.output = 0;
    return result;
  }

  std::int64_t tile_bytes(const Box& box) const {
    std::int64_t bytes = checked_product(volume(box.extent), size_of(plan_.series->dtype));
    for (const PlanAxis& axis : plan_.axes) bytes = checked_product(bytes, axis.bin);
    return bytes;
  }

  bool is_contiguous(const Dims& extent) const {
    return run_length(extent, output_.shape) == volume(extent);
  }

  bool downloads_in_place(const Dims& extent) const {
    return memory_ != nullptr && compute_.on_device() && is_contiguous(extent) &&
           output_.needs.placement.kind == Placement::Kind::kPinnedHost;
  }

  Delivery produce(const Box& box, const BlockMemory& memory) const {
    const std::int64_t bytes = volume(box.extent) * element_size_;
    const Dims array_strides = dense_strides(output_.shape, element_size_);
    const std::int64_t offset = dot(box.origin, array_strides);
    const bool direct = !memory.output || (in_place_ && is_contiguous(box.extent));
    const Dims strides = direct ? array_strides : dense_strides(box.extent, element_size_);

    BlockTask task{.output_bytes = bytes};
    task.output = direct ? memory_ + offset : memory.output->bytes(compute_.pin_for()).data();
    if (direct) {
      task.output_placement = output_.needs.placement;
    } else if (memory.output->pinned()) {
      task.output_placement.kind = Placement::Kind::kPinnedHost;
    }
    if (output_.csr != nullptr) {
      task.compaction =
          output_.csr->compaction(offset / element_size_, volume(box.extent), task.output);
    }
    const std::span input = memory.input ? memory.input->bytes(compute_.pin_for())  //
                                         : std::span<std::byte>();
    const BlockOutcome outcome = fill_output(box, strides, input, task);

    if (direct) return {};
    if (output_.csr != nullptr) {
      return output_.csr->delivery(*task.compaction, outcome.kept, memory.output);
    }
    if (kind_ == Kind::kToSpill) {
      const StageTimer timer(context_.resources.write_ns);
      spill_->write(box, task.output, input.data());
      return {};
    }
    if (memory_ != nullptr) {
      return [=, this, owner = memory.output] {
        copy_(box.extent, task.output, strides, memory_ + offset, array_strides);
      };
    }
    return [this,
            block = Block{0, box, {task.output, static_cast<std::size_t>(bytes)}, memory.output}] {
      output_.write(block);
    };
  }

  BlockOutcome fill_output(const Box& padded_box, const Dims& strides, std::span<std::byte> input,
                           BlockTask task) const {
    const Box box = clip(padded_box, extents_);
    if (box.extent != padded_box.extent) task.fill = output_.fill;
    if (volume(box.extent) == 0) {
      copy_(padded_box.extent, output_.fill.data(), Dims(strides.size(), 0), task.output, strides);
      return {};
    }
    const auto transform = [&](const SourceLayout& layout) {
      const Transform lowered = lower(plan_, box, layout, strides, compute_.references);
      task.transforms = {&lowered, 1};
      return compute_.run(context_, task);
    };

    if (kind_ == Kind::kFromSpill) {
      task.rows = 1;
      task.pitch = task.row_bytes = tile_bytes(box);
      task.input = input = input.first(task.row_bytes);
      return transform(timed_read([&] { return spill_->read(box, input); }));
    }

    const Staging staging(plan_, box);
    task.rows = staging.rows();
    task.row_bytes = staging.row_bytes;
    task.pitch = compute_.backend.pitch_for(staging.row_bytes);
    const SourceLayout layout = staged_layout(plan_, box, task.pitch);
    if (decodes_on_device_) {
      const EncodedBlock encoded = timed_read([&] {
        return load_encoded(*plan_.source, staging, task.pitch, compute_.backend, input);
      });
      if (!encoded.segments.empty()) {
        context_.bytes_read += std::ssize(encoded.input);
        task.input = encoded.input;
        task.segments = encoded.segments;
        try {
          if (const BlockOutcome outcome = transform(layout); outcome.decoded) return outcome;
        } catch (const Error& error) {
          // The card decodes rows at full width, which a narrow selection's budget may not hold.
          if (error.code() != ErrorCode::kLimitExceeded) throw;
        }
        task.segments = {};
      }
    }
    const std::span rows(loads_result_ ? task.output : input.data(), staging.bytes());
    const std::span scratch = input.subspan(loads_result_ ? 0 : round_up(staging.bytes(), 64));
    context_.bytes_read +=
        timed_read([&] { return load_rows(*plan_.source, staging, rows, scratch); });
    task.input = rows;
    return loads_result_ ? BlockOutcome{} : transform(layout);
  }

  template <typename Read>
  std::invoke_result_t<Read> timed_read(Read read) const {
    const StageTimer timer(context_.resources.read_ns);
    return read();
  }

  JobContext& context_;
  const Compute& compute_;
  const Plan& plan_;
  const DenseOutput& output_;
  const Kind kind_;
  const Dims extents_;
  const bool padded_;
  const std::int64_t element_size_;
  /// The whole array, where blocks may be put without calling the sink.
  std::byte* const memory_;
  const bool in_place_;
  /// The staged rows are the result, so no kernel runs.
  const bool loads_result_;
  const bool decodes_on_device_;
  const HostCopy copy_;
  const Spill* spill_ = nullptr;
};

}  // namespace

std::int64_t block_target_bytes(const JobContext& context, const Compute& compute,
                                const Storage& storage, std::int64_t total_bytes) {
  // On the CPU a block should stay in the cache; on a GPU it should outweigh its launches.
  const std::int64_t largest = std::int64_t{compute.on_device() ? 8 : 2} << 20;
  // Decoding on the host is slow enough to be worth sharing out in small pieces.
  const bool slow = storage.max_decoded_bytes > 0 && !compute.on_device();
  const std::int64_t smallest = std::int64_t{slow ? 128 : 1024} << 10;
  return std::clamp(total_bytes / (2 * context.window), smallest, largest);
}

void run_dense(JobContext& context, const Compute& compute, const Plan& plan,
               const DenseOutput& wanted, ProgressRange progress) {
  DenseOutput output = wanted;
  if (output.csr != nullptr) output.needs = {.scratch_bytes = wanted.needs.scratch_bytes};
  if (output.needs.placement.kind == Placement::Kind::kDevice &&
      !compute.backend.writes_in_place(output.needs.placement)) {
    output.needs.memory = nullptr;
  }
  const Plan selecting = selection_only(plan);
  const Compute moving(compute.backend, {.output_type = plan.series->dtype});
  const DenseOutput to_spill{.shape = selecting.extents(), .needs = {.order = Order::kConcurrent}};
  DensePass only(context, compute, plan, output, DensePass::Kind::kOnly);
  DensePass first(context, moving, selecting, to_spill, DensePass::Kind::kToSpill);
  DensePass second(context, compute, plan, output, DensePass::Kind::kFromSpill);

  const std::int64_t total_bytes = Staging(plan, Box::whole(plan.extents())).bytes();
  const BlockBudget budget{context.comfortable_bytes(), context.limit_bytes(), context.window,
                           block_target_bytes(context, compute, plan.storage, total_bytes)};
  const Passes passes =
      choose_passes(plan, only.rules(), first.rules(), second.rules(), budget, context.held_bytes);
  // Blocks that depend on a spill or on the blocks before them cannot be shared among parts.
  if (output.part > 0 && (passes.to_spill || output.csr != nullptr)) return;
  if (!passes.to_spill) {
    only.run(passes.to_sink, nullptr, progress);
    return;
  }
  const std::int64_t block_bytes =
      std::max(first.cost(passes.to_spill->extent), second.cost(passes.to_sink.extent));
  const Spill spill(context, plan, passes.to_sink, std::min(context.window, 4) * block_bytes);
  first.run(*passes.to_spill, &spill, progress.part(0, 0.5));
  second.run(passes.to_sink, &spill, progress.part(0.5, 1));
}

}  // namespace restride
