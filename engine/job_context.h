#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "base/thread_pool.h"
#include "engine/engine.h"
#include "engine/memory_pool.h"
#include "kernels/backend.h"
#include "plan/blocking.h"
#include "plan/reference.h"

namespace restride {

struct ReferenceArrays;

/// What all jobs of one engine share.
struct Resources {
  EngineOptions options;
  std::shared_ptr<MemoryPool> memory;
  ThreadPool threads{options.threads};
  std::mutex references_mutex;
  std::vector<std::weak_ptr<ReferenceArrays>> references;
  /// Reserved through Engine::reserve.
  std::atomic<std::int64_t> lent_bytes = 0;
  std::atomic<std::int64_t> spill_bytes = 0;
  std::atomic<std::int64_t> read_ns = 0;
  std::atomic<std::int64_t> transform_ns = 0;
  std::atomic<std::int64_t> write_ns = 0;
};

/// Adds its lifetime to a total.
class StageTimer {
 public:
  explicit StageTimer(std::atomic<std::int64_t>& total_ns) : total_ns_(total_ns) {}
  ~StageTimer() {
    total_ns_ += std::chrono::nanoseconds(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::atomic<std::int64_t>& total_ns_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// One running job.
struct JobContext {
  Resources& resources;
  const RunControl& control;
  /// Blocks in flight.
  int window = 1;
  std::int64_t memory_bytes = 0;
  /// Reserved for the dark and gain arrays or a spill.
  std::int64_t held_bytes = 0;

  std::atomic<std::int64_t> bytes_read = 0;
  std::atomic<std::int64_t> clipped = 0;
  std::atomic<std::int64_t> nans = 0;

  void check_cancelled() const {
    if (control.check_cancelled) control.check_cancelled();
  }

  /// What blocks in flight should stay within. On a daemon, that leaves half to other jobs.
  std::int64_t comfortable_bytes() const {
    const EngineOptions& options = resources.options;
    return std::min(memory_bytes, options.memory_bytes / (options.shared ? 2 : 1)) - held_bytes;
  }

  /// What one block must stay within.
  std::int64_t limit_bytes() const {
    return std::min(memory_bytes - held_bytes, resources.memory->unreserved());
  }
};

/// The share of a job's progress that one step stands for.
struct ProgressRange {
  double start = 0;
  double length = 1;

  ProgressRange part(double from, double to) const {
    return {start + from * length, (to - from) * length};
  }
};

/// Arithmetic that is ready on a back end.
struct Compute {
  Compute(Backend& on, const Arithmetic& steps, const ReferenceLayout& layout = {})
      : backend(on), arithmetic(steps), references(layout), program(on.prepare(steps)) {}

  Backend& backend;
  Arithmetic arithmetic;
  ReferenceLayout references;
  std::unique_ptr<Program> program;

  /// Whether pixels cross to a device, which wants pinned buffers and large blocks.
  bool on_device() const { return !backend.writes_in_place({}); }
  Backend* pin_for() const { return on_device() ? &backend : nullptr; }

  /// Runs the task and counts what it narrowed.
  BlockOutcome run(JobContext& context, const BlockTask& task) const {
    const StageTimer timer(context.resources.transform_ns);
    const BlockOutcome outcome = program->run(task);
    if (outcome.decoded) {
      context.clipped += outcome.clipped;
      context.nans += outcome.nans;
    }
    return outcome;
  }
};

}  // namespace restride
