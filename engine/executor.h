#pragma once

#include <cstdint>
#include <functional>

#include "array/sink.h"
#include "engine/job_context.h"

namespace restride {

/// Hands a finished block to the sink. It holds the output buffer, and may be empty.
using Delivery = std::function<void()>;

/// Blocks that do not depend on each other.
struct Pass {
  std::int64_t blocks = 0;
  /// That of the largest block.
  Footprint footprint;
  bool pinned = false;
  /// Where, and in which order, deliveries run.
  SinkNeeds::Order order = SinkNeeds::Order::kAscending;
  /// Reads and transforms one block, on any thread.
  std::function<Delivery(std::int64_t block, const BlockMemory& memory)> produce;
};

/// Runs a pass with a bounded number of blocks in flight: that is the back-pressure. A sink that
/// may stall is only called on this thread, so it holds neither a worker nor a device.
void execute(JobContext& context, const Pass& pass, ProgressRange progress);

}  // namespace restride
