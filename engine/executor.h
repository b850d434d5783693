#pragma once

#include <cstdint>
#include <functional>

#include "array/sink.h"
#include "engine/job_context.h"

namespace restride {

/// Hands a finished block to its sink. It holds the block's buffers, and may be empty.
using Delivery = std::function<void()>;

/// Blocks that are ready to run. One may wait for those before it, which always start first.
struct Work {
  std::int64_t blocks = 0;
  /// That of the largest block.
  Footprint footprint;
  /// What the blocks in flight may take together.
  std::int64_t flight_bytes = 0;
  bool pinned = false;
  /// Where, and in which order, deliveries run.
  SinkNeeds::Order order = SinkNeeds::Order::kAscending;
  /// Takes one block through its stages, on any thread.
  std::function<Delivery(std::int64_t block, const BlockMemory& memory)> produce;
  /// Ends the waits of running blocks, once some block will never run. It must not throw.
  std::function<void()> abandon = [] {};
};

/// The blocks of both, taking turns in proportion. Those of `filling` are delivered as they finish.
Work interleaved(const Work& draining, const Work& filling);

/// Runs work with a bounded number of blocks in flight: that is the back-pressure. A sink that may
/// stall is only called on this thread, so it holds neither a worker nor a device.
/// `on_progress` gets the share of the blocks that is done.
void execute(JobContext& context, const Work& work, const std::function<void(double)>& on_progress);

}  // namespace restride
