#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>

namespace restride {

/// Bounds the conversions that run at once. Small ones have their own turns, so they never wait
/// for large ones. Thread-safe.
class Admission {
 public:
  explicit Admission(int running) : max_running_(running) {}

  /// Waits in order of arrival, polling `check_cancelled`. The turn lasts as long as the result.
  std::shared_ptr<void> wait_for_turn(std::int64_t decoded_bytes,
                                      const std::function<void()>& check_cancelled);

  int running() const;
  int waiting() const;

 private:
  struct Lane {
    int running = 0;
    std::list<int> queue;
  };

  const int max_running_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Lane small_;
  Lane large_;
};

}  // namespace restride
