#include "engine/executor.h"

#include <condition_variable>
#include <exception>
#include <map>
#include <mutex>

namespace restride {
namespace {

using Order = SinkNeeds::Order;

class Execution {
 public:
  Execution(JobContext& context, const Pass& pass, ProgressRange progress)
      : context_(context), pass_(pass), progress_(progress) {}

  /// Workers refer to this object and the pass, so an error waits for them.
  ~Execution() {
    std::unique_lock lock(mutex_);
    abandoned_ = true;
    changed_.wait(lock, [&] { return running_ == 0; });
  }

  void run() {
    const std::int64_t cost = std::max<std::int64_t>(pass_.footprint.total(), 1);
    const std::shared_ptr<void> claim = context_.resources.memory->claim(cost);
    const std::int64_t window =
        std::clamp<std::int64_t>(context_.comfortable_bytes() / cost, 1,
                                 std::min<std::int64_t>(context_.window, pass_.blocks));
    while (delivered_ < pass_.blocks) {
      context_.check_cancelled();
      while (started_ < pass_.blocks && started_ - delivered_ < window && start_next(window == 1)) {
      }
      deliver_next();
    }
  }

 private:
  struct Finished {
    Delivery delivery;
    std::shared_ptr<void> extra;
    std::exception_ptr error;
  };

  bool start_next(bool on_this_thread) {
    // Behind other jobs' blocks, one more would only hold a buffer, which may have to be pinned.
    const auto backlog = static_cast<std::int64_t>(context_.resources.threads.queued());
    if (started_ > delivered_ && backlog >= context_.resources.options.threads) return false;
    MemoryPool& pool = *context_.resources.memory;
    std::optional<BlockMemory> memory =
        started_ == delivered_
            ? pool.acquire(pass_.footprint, pass_.pinned, [&] { context_.check_cancelled(); })
            : pool.acquire_spare(pass_.footprint, pass_.pinned);
    if (!memory) return false;
    const std::int64_t block = started_++;
    auto task = [this, block, held = std::move(*memory)]() mutable {
      work(block, std::move(held));
    };
    std::unique_lock lock(mutex_);
    if (!on_this_thread) context_.resources.threads.submit(std::move(task));
    ++running_;
    lock.unlock();
    if (on_this_thread) task();  // NOLINT(bugprone-use-after-move): moved only on the other branch.
    return true;
  }

  void work(std::int64_t block, BlockMemory memory) {
    Finished finished;
    try {
      if (!abandoned_) finished.delivery = pass_.produce(block, memory);
      finished.extra = std::move(memory.extra);
      memory = {};
      if (pass_.order == Order::kConcurrent) deliver(finished);
    } catch (...) {
      finished = {.error = std::current_exception()};
    }
    memory = {};
    const std::lock_guard lock(mutex_);
    finished_.emplace(block, std::move(finished));
    --running_;
    changed_.notify_one();
  }

  void deliver(Finished& finished) {
    if (finished.delivery) {
      const StageTimer timer(context_.resources.write_ns);
      finished.delivery();
    }
    finished = {};
  }

  /// Delivers one block, unless none is ready soon.
  void deliver_next() {
    std::unique_lock lock(mutex_);
    const auto ready = [&] {
      return !finished_.empty() &&
             (pass_.order != Order::kAscending || finished_.begin()->first == delivered_);
    };
    if (!changed_.wait_for(lock, std::chrono::milliseconds(50), ready)) return;
    if (finished_.begin()->second.error) {
      // Report the first damaged block, whichever thread was quickest.
      changed_.wait(lock, [&] { return running_ == 0; });
      for (const auto& [block, finished] : finished_) {
        if (finished.error) std::rethrow_exception(finished.error);
      }
    }
    Finished finished = std::move(finished_.extract(finished_.begin()).mapped());
    lock.unlock();
    deliver(finished);
    ++delivered_;
    if (context_.control.on_progress && progress_.length > 0) {
      context_.control.on_progress(progress_.start + progress_.length *
                                                         static_cast<double>(delivered_) /
                                                         static_cast<double>(pass_.blocks));
    }
  }

  JobContext& context_;
  const Pass& pass_;
  const ProgressRange progress_;
  std::int64_t started_ = 0;
  std::int64_t delivered_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::int64_t, Finished> finished_;
  int running_ = 0;
  std::atomic<bool> abandoned_ = false;
};

}  // namespace

void execute(JobContext& context, const Pass& pass, ProgressRange progress) {
  if (pass.blocks > 0) Execution(context, pass, progress).run();
}

}  // namespace restride
