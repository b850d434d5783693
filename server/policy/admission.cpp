#include "server/policy/admission.h"

#include <chrono>

namespace restride {

std::shared_ptr<void> Admission::wait_for_turn(std::int64_t decoded_bytes,
                                               const std::function<void()>& check_cancelled) {
  constexpr std::int64_t kSmallBytes = std::int64_t{8} << 20;
  constexpr std::chrono::milliseconds kPollInterval(50);
  Lane& lane = decoded_bytes <= kSmallBytes ? small_ : large_;
  std::unique_lock lock(mutex_);
  const auto place = lane.queue.emplace(lane.queue.end());
  const auto is_next = [&] { return place == lane.queue.begin() && lane.running < max_running_; };
  while (!changed_.wait_for(lock, kPollInterval, is_next)) {
    lock.unlock();
    try {
      check_cancelled();
    } catch (...) {
      lock.lock();
      lane.queue.erase(place);
      throw;
    }
    lock.lock();
  }
  lane.queue.erase(place);
  ++lane.running;
  lock.unlock();
  changed_.notify_all();
  return {&lane, [this](Lane* taken) {
            const std::lock_guard guard(mutex_);
            --taken->running;
            changed_.notify_all();
          }};
}

int Admission::running() const {
  const std::lock_guard lock(mutex_);
  return small_.running + large_.running;
}

int Admission::waiting() const {
  const std::lock_guard lock(mutex_);
  return static_cast<int>(small_.queue.size() + large_.queue.size());
}

}  // namespace restride
