#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "engine/engine.h"
#include "server/calls/stream_sink.h"
#include "server/handoff/handoff_server.h"

namespace restride {

/// Where a handed-off result goes.
struct HandoffTarget {
  std::shared_ptr<HandoffSession> session;
  /// None for host memory.
  std::optional<int> cuda_device;
  /// Page-locks host memory; null when the job runs on the CPU.
  std::shared_ptr<Backend> gpu;
};

/// Puts a result into memory that it then lends to a session. A host result that is small, or that
/// the budget has no room for, goes to `stream` as chunks.
class HandoffSink final : public Sink {
 public:
  /// Allocates now if `expected` gives every size, so that the engine plans with what is left.
  HandoffSink(StreamSink& stream, Engine& engine, const HandoffServer& server, HandoffTarget target,
              const ResultInfo& expected);

  SinkNeeds needs(const ResultInfo& result, std::size_t array) const override;
  void begin(const ResultInfo& result) override;
  void write(const Block& block) override;
  void finish(const Summary& summary) override;

  std::int64_t bytes_lent() const { return bytes_lent_; }

 private:
  /// Null if a host result must be streamed.
  std::shared_ptr<void> reserve(std::int64_t bytes);
  void allocate(const ResultInfo& result);
  void hold(const Block& block);
  /// To `memory_` if there is any, and else to the stream.
  void deliver(const Block& block);
  void deliver_held();

  StreamSink& stream_;
  Engine& engine_;
  const HandoffServer& server_;
  HandoffTarget target_;
  ResultInfo result_;
  std::unique_ptr<LentMemory> memory_;
  std::vector<std::int64_t> offsets_;
  /// Copies of the blocks, while only the summary will give the size to allocate.
  std::optional<std::vector<Block>> held_;
  std::int64_t bytes_lent_ = 0;
};

}  // namespace restride
