#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "base/box.h"
#include "kernels/backend.h"
#include "restride/info.h"
#include "restride/receiver.h"

namespace restride {

/// An array's extents in memory order, slowest first, with row padding counted as elements: the
/// shape itself when row-major, and reversed when column-major.
Dims storage_shape(const ArrayInfo& array);

/// Part of a result.
struct Block {
  std::size_t array = 0;
  /// In the array's storage shape.
  Box box;
  /// The box, dense and row-major, in host memory.
  std::span<const std::byte> bytes;
  /// A sink may keep this to use `bytes` after the call. They count against the budget until then.
  std::shared_ptr<const void> owner;
};

/// What a sink asks of the blocks of a result's first array. The other arrays of a ragged or CSR
/// result always ascend, one call at a time.
struct SinkNeeds {
  enum class Order {
    kAscending,   ///< Each block is the next contiguous range, given on the job's own thread.
    kAny,         ///< In any order, on the job's own thread: for sinks that may stall.
    kConcurrent,  ///< In any order, from several worker threads at once.
  };
  Order order = Order::kAscending;
  /// Per storage axis, or empty: blocks start and end at multiples of these, or at the array's
  /// edge. Only for dense and padded results.
  Dims unit;
  /// A block's contiguous runs should be about this long, or the sink gets slow.
  std::int64_t run_bytes = 0;
  /// What one `write` allocates, however large its block. It counts against the budget.
  std::int64_t scratch_bytes = 0;
  /// The whole first array, if it lies in memory. The engine may then fill any part of it without
  /// calling `write`.
  std::byte* memory = nullptr;
  Placement placement;
};

/// Where a result goes. A sink that is destroyed before `finish` leaves nothing behind.
class Sink {
 public:
  virtual ~Sink() = default;
  virtual SinkNeeds begin(const ResultInfo& result) = 0;
  virtual void write(const Block& block) = 0;
  virtual void finish(const Summary& summary) = 0;
};

/// Gives blocks to a receiver as byte ranges.
class ReceiverSink final : public Sink {
 public:
  explicit ReceiverSink(Receiver& receiver) : receiver_(receiver) {}
  SinkNeeds begin(const ResultInfo& result) override;
  void write(const Block& block) override;
  void finish(const Summary& summary) override { receiver_.finish(summary); }

 private:
  Receiver& receiver_;
  ResultInfo result_;
};

/// Calls `visit(offset in the array, bytes)` for each of a block's contiguous runs, ascending.
void for_each_run(const Block& block, const ArrayInfo& array,
                  const std::function<void(std::int64_t, std::span<const std::byte>)>& visit);

}  // namespace restride
