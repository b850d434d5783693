#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace restride {

/// Runs tasks first come, first served. Each job queues only a few, so jobs take turns.
class ThreadPool {
 public:
  explicit ThreadPool(int threads) : limit_(static_cast<std::size_t>(threads)) {}
  ~ThreadPool();

  /// Threads start when first needed. The task must not throw.
  void submit(std::function<void()> task);
  void raise_limit(int threads);
  std::size_t queued() const;

 private:
  void work();

  mutable std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> tasks_;
  std::vector<std::thread> workers_;
  std::size_t limit_;
  std::size_t idle_ = 0;
  bool stopping_ = false;
};

}  // namespace restride
