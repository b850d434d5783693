#include "server/handoff/handoff_sink.h"

#include <algorithm>
#include <utility>

namespace restride {

HandoffSink::HandoffSink(StreamSink& stream, Engine& engine, const HandoffServer& server,
                         HandoffTarget target, const ResultInfo& expected)
    : stream_(stream), engine_(engine), server_(server), target_(std::move(target)) {
  if (std::ranges::count(expected.arrays, kUnknownExtent, &ArrayInfo::byte_count) > 0) {
    held_.emplace();
    target_.gpu = nullptr;
  } else {
    allocate(expected);
  }
}

std::shared_ptr<void> HandoffSink::reserve(std::int64_t bytes) {
  for (const bool last_try : {false, true}) {
    try {
      return engine_.reserve(bytes);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kLimitExceeded || (last_try && target_.cuda_device)) throw;
      if (!last_try) server_.free_spares();
    }
  }
  return nullptr;
}

void HandoffSink::allocate(const ResultInfo& result) {
  constexpr std::int64_t kArrayAlignment = 256;
  constexpr std::int64_t kSmallestSharedBytes = std::int64_t{1} << 20;
  std::int64_t bytes = 0;
  for (const ArrayInfo& array : result.arrays) {
    offsets_.push_back(bytes);
    bytes += round_up(array.byte_count, kArrayAlignment);
  }
  const std::optional<int> device = target_.cuda_device;
  if (!device && bytes < kSmallestSharedBytes) return;
  bytes = round_up(std::max<std::int64_t>(bytes, 1), kLendingUnit);

  memory_ = target_.session->take_spare([&](const LentMemory& spare) {
    const bool on_device = spare.placement.kind == Placement::Kind::kDevice;
    return spare.size >= bytes && spare.size <= 2 * bytes &&
           (on_device ? device == spare.placement.device : !device);
  });
  if (memory_) return;
  std::shared_ptr<void> reservation = reserve(bytes);
  if (!reservation) return;
  try {
    memory_ = device ? allocate_device_memory(bytes, *device)
                     : allocate_shared_memory(bytes, target_.gpu.get());
  } catch (const Error& error) {
    if (!device || error.code() != ErrorCode::kLimitExceeded) throw;
    server_.free_spares();
    memory_ = allocate_device_memory(bytes, *device);
  }
  memory_->reservation = std::move(reservation);
}

void HandoffSink::begin(const ResultInfo& result) {
  result_ = result;
  stream_.begin(result);
}

SinkNeeds HandoffSink::needs(const ResultInfo& result, std::size_t array) const {
  if (!memory_) return stream_.needs(result, array);
  // Each run that the engine leaves to `write` is one transfer to a GPU.
  const std::int64_t run_bytes = target_.cuda_device ? 64 << 10 : 0;
  return {.order = SinkNeeds::Order::kConcurrent,
          .run_bytes = run_bytes,
          .memory = memory_->data,
          .placement = memory_->placement};
}

void HandoffSink::write(const Block& block) { held_ ? hold(block) : deliver(block); }

void HandoffSink::hold(const Block& block) {
  if (block.bytes.empty()) return;
  struct Copy {
    std::shared_ptr<void> reservation;
    std::vector<std::byte> bytes;
  };
  std::shared_ptr<void> reservation = reserve(std::ssize(block.bytes));
  if (!reservation) {
    deliver_held();
    return deliver(block);
  }
  const auto copy = std::make_shared<Copy>(
      Copy{std::move(reservation), {block.bytes.begin(), block.bytes.end()}});
  held_->push_back({block.array, block.box, copy->bytes, copy});
}

void HandoffSink::deliver(const Block& block) {
  if (!memory_) return stream_.write(block);
  for_each_run(block, result_.arrays.at(block.array),
               [&](std::int64_t offset, std::span<const std::byte> bytes) {
                 memory_->write(offsets_.at(block.array) + offset, bytes);
               });
}

void HandoffSink::deliver_held() {
  for (Block& block : *held_) deliver(std::exchange(block, {}));
  held_.reset();
}

void HandoffSink::finish(const Summary& summary) {
  if (held_) {
    allocate(summary.result);
    deliver_held();
  }
  if (!memory_) return stream_.finish(summary);
  v1::Lease lease;
  lease.set_size(memory_->size);
  lease.mutable_offsets()->Assign(offsets_.begin(), offsets_.end());
  lease.set_cuda_ipc_handle(memory_->cuda_ipc_handle);
  lease.set_id(target_.session->lend(std::move(memory_)));
  for (const ArrayInfo& array : summary.result.arrays) bytes_lent_ += array.byte_count;
  stream_.finish(summary, lease);
}

}  // namespace restride
