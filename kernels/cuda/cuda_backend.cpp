#include "kernels/cuda/cuda_backend.h"

#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <bit>

#include "base/fail.h"
#include "kernels/card_streams.h"
#include "kernels/cuda/block_launch.h"
#include "kernels/cuda/compact.h"
#include "kernels/cuda/decode/decode_plan.h"
#include "kernels/cuda/encode/block_counter.h"
#include "kernels/cuda/encode/block_encoder.h"
#include "kernels/cuda/move_plans.h"
#include "kernels/cuda/outliers.h"
#include "kernels/cuda/reduce.h"
#include "kernels/cuda/slot_pool.h"
#include "kernels/cuda/status.h"

namespace restride {
namespace gpu {
namespace {

/// Below the pitch at which cudaMemcpy2D fails.
constexpr std::int64_t kMaxPitch = std::int64_t{1} << 30;

/// A named span on Nsight's timeline.
class Range {
 public:
  explicit Range(const char* name) { nvtxRangePushA(name); }
  Range(const Range&) = delete;
  Range& operator=(const Range&) = delete;
  ~Range() { nvtxRangePop(); }
};

/// Uploads rows that need no decoding. A 2-D transfer falls behind the PCIe rate, so
/// where the budget allows they cross in one piece, and a kernel spreads them out.
class RowUploader {
 public:
  RowUploader(const BlockTask& task, SlotRequest& request, std::int64_t budget)
      : task_(task),
        bytes_(task.rows * task.row_bytes),
        is_pitched_(task.pitch != task.row_bytes && task.rows > 1) {
    if (is_pitched_ && task.segments.empty() && request.total_bytes() + bytes_ <= budget / 2) {
      landing_ = request.add(bytes_);
    }
  }

  void stage(std::byte* staged, const Slot& slot) const {
    const Range range("restride: upload");
    if (!is_pitched_) return slot.copy(staged, task_.input.data(), bytes_);
    if (!landing_) {
      return check(
          cudaMemcpy2DAsync(staged, task_.pitch, task_.input.data(), task_.row_bytes,
                            task_.row_bytes, task_.rows, cudaMemcpyHostToDevice, slot.stream()),
          "copy rows to the GPU");
    }
    slot.copy(slot.memory() + *landing_, task_.input.data(), bytes_);
    launch_move({.source_type = DType::kUint8,
                 .loops = {{task_.rows, task_.row_bytes, task_.pitch}, {task_.row_bytes, 1, 1}}},
                slot.memory() + *landing_, staged, slot.stream());
  }

 private:
  const BlockTask& task_;
  std::int64_t bytes_;
  bool is_pitched_;
  /// An offset in the slot.
  std::optional<std::int64_t> landing_;
};

/// Uploads a block's segments as they are stored, and decodes them into the staged rows.
class SegmentDecoder {
 public:
  SegmentDecoder(DecodePlan plan, std::span<const std::byte> input, SlotRequest& request)
      : plan_(std::move(plan)),
        input_(input),
        jobs_(request.add(std::ssize(plan_.jobs()))),
        stored_(request.add(std::ssize(input))),
        workspace_(request.add(plan_.workspace_bytes())) {}

  void stage(std::byte* staged, Counters* counters, const Slot& slot) const {
    const Range range("restride: upload and decode");
    std::byte* memory = slot.memory();
    slot.copy(memory + jobs_, plan_.jobs().data(), std::ssize(plan_.jobs()));
    slot.copy(memory + stored_, input_.data(), std::ssize(input_));
    plan_.launch(
        {memory + jobs_, memory + stored_, memory + workspace_, staged, &counters->undecoded},
        slot.stream());
  }

 private:
  DecodePlan plan_;
  std::span<const std::byte> input_;
  /// Offsets in the slot.
  std::int64_t jobs_;
  std::int64_t stored_;
  std::int64_t workspace_;
};

/// Turns a block's dense output into CSR parts, and downloads only what is kept.
class Compactor {
 public:
  Compactor(const Compaction& compaction, std::int64_t bytes, DType type, SlotRequest& request)
      : compaction_(compaction),
        type_(type),
        count_(bytes / size_of(type)),
        span_counts_(request.add(kMaxCompactionSpans * sizeof(std::int64_t))),
        values_(request.add(bytes)),
        indices_(request.add(count_ * compaction.index_size)),
        row_ends_(request.add(compaction.row_ends.size_bytes())) {}

  void launch(const Operands& operands, const Slot& slot) const {
    launch_compaction({.dense = operands.target,
                       .count = count_,
                       .type = type_,
                       .has_threshold = compaction_.threshold.has_value(),
                       .threshold = compaction_.threshold.value_or(0),
                       .columns = compaction_.columns,
                       .first_column = compaction_.first_column,
                       .index_size = compaction_.index_size,
                       .span_counts = reinterpret_cast<std::int64_t*>(slot.memory() + span_counts_),
                       .values = slot.memory() + values_,
                       .indices = slot.memory() + indices_,
                       .row_ends = reinterpret_cast<std::int64_t*>(slot.memory() + row_ends_),
                       .counters = operands.counters},
                      slot.stream());
  }

  /// Once the counters have arrived.
  void download(std::byte* values, const Slot& slot) const {
    const auto kept = static_cast<std::int64_t>(slot.host_counters().kept);
    slot.copy(compaction_.row_ends.data(), slot.memory() + row_ends_,
              compaction_.row_ends.size_bytes());
    slot.copy(compaction_.indices, slot.memory() + indices_, kept * compaction_.index_size);
    slot.copy(values, slot.memory() + values_, kept * size_of(type_));
  }

 private:
  const Compaction& compaction_;
  DType type_;
  std::int64_t count_;
  /// Offsets in the slot.
  std::int64_t span_counts_;
  std::int64_t values_;
  std::int64_t indices_;
  std::int64_t row_ends_;
};

class CudaProgram final : public Program {
 public:
  CudaProgram(SlotPool& pool, const Arithmetic& arithmetic) : pool_(pool), arithmetic_(arithmetic) {
    for (const auto array : arrays_of(arithmetic)) reference_bytes_ += room_for(array);
  }
  ~CudaProgram() override { pool_.forget(this); }

  BlockOutcome run(const BlockTask& task) const override {
    const Range range("restride: block");
    const BlockLaunch kernels(task.transforms, arithmetic_);
    const bool in_place =
        task.encoding == nullptr && task.output_placement.kind == Placement::Kind::kDevice;
    SlotRequest request{.reference_owner = this, .reference_bytes = reference_bytes_};
    if (in_place) request.device = task.output_placement.device;
    const std::int64_t staged = request.add(task.rows * task.pitch);
    const std::int64_t filtered =
        task.stencil != nullptr ? request.add(task.rows * task.pitch) : staged;
    const std::int64_t output = request.add(in_place ? 0 : task.output_bytes);
    const std::int64_t mapped =
        task.reduction != nullptr ? request.add(task.reduction->source_bytes) : output;
    const std::int64_t table = request.add(std::ssize(kernels.table()));
    const std::int64_t counters = request.add(sizeof(Counters));
    std::optional<Compactor> compactor;
    if (task.compaction) {
      compactor.emplace(*task.compaction, task.output_bytes, arithmetic_.output_type, request);
    }
    std::optional<BlockEncoder> encoder;
    if (task.encoding != nullptr) encoder.emplace(*task.encoding, request);
    std::optional<BlockCounter> counter;
    if (task.counting != nullptr) counter.emplace(*task.counting, request);
    std::optional<SegmentDecoder> decoder;
    if (!task.segments.empty()) {
      std::optional<DecodePlan> plan = DecodePlan::make(task);
      if (!plan) return {.decoded = false};
      decoder.emplace(std::move(*plan), task.input, request);
    }
    const RowUploader uploader(task, request, pool_.smallest_limit());

    const Slot slot(pool_, request);
    Operands operands = references(slot);
    operands.source = slot.memory() + filtered;
    operands.target = in_place ? task.output : slot.memory() + mapped;
    if (kernels.counts() || compactor || encoder || decoder) {
      operands.counters = reinterpret_cast<Counters*>(slot.memory() + counters);
      check(cudaMemsetAsync(operands.counters, 0, sizeof(Counters), slot.stream()),
            "clear GPU memory");
    }
    // The tables are pageable, so they go while the stream has nothing long to wait for.
    slot.copy(slot.memory() + table, kernels.table().data(), std::ssize(kernels.table()));
    if (encoder) encoder->upload_jobs(slot);
    if (counter) counter->upload_ranges(slot);
    if (decoder) {
      decoder->stage(slot.memory() + staged, operands.counters, slot);
    } else {
      uploader.stage(slot.memory() + staged, slot);
    }
    {
      const Range launching("restride: kernels");
      if (task.stencil != nullptr) {
        launch_outliers(*task.stencil, slot.memory() + staged, slot.memory() + filtered,
                        slot.stream());
      }
      if (task.fill) {
        launch_fill(operands.target, task.output_bytes, std::bit_cast<std::uint64_t>(*task.fill),
                    static_cast<int>(size_of(arithmetic_.output_type)), slot.stream());
      }
      kernels.launch(operands, slot.memory() + table, slot.stream());
      if (task.reduction != nullptr) {
        operands.target = slot.memory() + output;
        launch_reduction(*task.reduction, slot.memory() + mapped, operands.target, slot.stream());
      }
      if (compactor) compactor->launch(operands, slot);
      if (encoder) encoder->launch(operands, slot);
      if (counter) counter->launch(operands.target, slot);
    }
    return deliver(task, operands, compactor, encoder, counter, slot);
  }

 private:
  static std::int64_t room_for(std::span<const std::byte> array) {
    return round_up(std::ssize(array), kSlabPitch);
  }

  Operands references(const Slot& slot) const {
    auto arrays = arrays_of(arithmetic_);
    const std::byte* next = slot.references([&](std::byte* memory) {
      for (const auto array : arrays) {
        slot.copy(memory, array.data(), std::ssize(array));
        memory += room_for(array);
      }
    });
    for (auto& array : arrays) {
      array = {array.empty() ? nullptr : next, array.size()};
      next += room_for(array);
    }
    const auto& [dark, gain, flat_after, weights, air, ranges] = arrays;
    return {.dark = dark.data(),
            .gain = gain.data(),
            .flat_after = flat_after.data(),
            .weights = weights.data(),
            .air = air.data(),
            .ranges = reinterpret_cast<const Rescaling::Range*>(ranges.data())};
  }

  static BlockOutcome deliver(const BlockTask& task, const Operands& operands,
                              const std::optional<Compactor>& compactor,
                              const std::optional<BlockEncoder>& encoder,
                              const std::optional<BlockCounter>& counter, const Slot& slot) {
    const Range range("restride: download");
    Counters& counters = slot.host_counters();
    counters = {};
    if (operands.counters != nullptr) slot.copy(&counters, operands.counters, sizeof(Counters));
    // A copy to pageable memory would spin until the kernels end.
    if (compactor || encoder || task.output_placement.kind == Placement::Kind::kHost) slot.wait();
    if (compactor) {
      compactor->download(task.output, slot);
    } else if (encoder) {
      if (counters.undecoded == 0) encoder->download(slot);
    } else if (counter) {
      counter->download(slot);
    } else if (operands.target != task.output) {
      slot.copy(task.output, operands.target, task.output_bytes);
    }
    if (!encoder) slot.wait();
    return {.decoded = counters.undecoded == 0,
            .clipped = static_cast<std::int64_t>(counters.clipped),
            .nans = static_cast<std::int64_t>(counters.nans),
            .kept = static_cast<std::int64_t>(counters.kept),
            .floored = static_cast<std::int64_t>(counters.floored)};
  }

  SlotPool& pool_;
  Arithmetic arithmetic_;
  std::int64_t reference_bytes_ = 0;
};

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(const CudaOptions& options) : pool_(options) {}

  std::string_view name() const override { return "cuda"; }

  std::int64_t pitch_for(std::int64_t row_bytes) const override {
    if (row_bytes < kSlabPitch / 2 || row_bytes > kMaxPitch) return row_bytes;
    return round_up(row_bytes, kSlabPitch);
  }

  bool can_decode(const Encoding& encoding, std::int64_t element_size) const override {
    return is_decodable(encoding, element_size);
  }

  std::int64_t streams_per_block(Codec codec) const override { return streams_wanted(codec); }

  std::int64_t fewest_streams(Codec codec, int window) const override {
    return gpu::fewest_streams(codec, window);
  }

  std::optional<std::int64_t> encoding_bytes(const EncodeShape& shape) const override {
    const std::optional<EncodeWorkspace> workspace = EncodeWorkspace::of(shape);
    if (!workspace) return std::nullopt;
    return round_up(workspace->bytes, kSlabPitch);
  }

  bool writes_in_place(Placement placement) const override {
    return placement.kind == Placement::Kind::kDevice;
  }

  std::shared_ptr<void> pin(std::span<std::byte> memory) override {
    const Range range("restride: pin");
    const int device = pool_.first_device();
    const DeviceScope scope(device);
    if (cudaHostRegister(memory.data(), memory.size(), cudaHostRegisterPortable) != cudaSuccess) {
      // Pageable memory is slower, but as right.
      cudaGetLastError();
      return nullptr;
    }
    return {memory.data(), [device](void* pinned) {
              const DeviceScope releasing(device);
              cudaHostUnregister(pinned);
            }};
  }

  std::unique_ptr<Program> prepare(const Arithmetic& arithmetic) override {
    return std::make_unique<CudaProgram>(pool_, arithmetic);
  }

 private:
  SlotPool pool_;
};

}  // namespace
}  // namespace gpu

std::shared_ptr<Backend> make_cuda_backend(const CudaOptions& options) {
  return std::make_shared<gpu::CudaBackend>(options);
}

}  // namespace restride
