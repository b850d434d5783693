#include "server/calls/send_queue.h"

namespace restride {
namespace {

constexpr std::size_t kMostQueuedFrames = 4;
/// A full queue drains this far before it is refilled, since waking a thread is dear.
constexpr std::size_t kRefillFrames = 2;

}  // namespace

SendQueue::SendQueue(Call& call)
    : call_(call), sender_([this](const std::stop_token& stop) { send_until(stop); }) {}

void SendQueue::push(OutgoingFrame frame) {
  std::unique_lock lock(mutex_);
  wait_for_at_most(frames_.size() < kMostQueuedFrames ? kMostQueuedFrames : kRefillFrames, lock);
  frames_.push_back(std::move(frame));
  changed_.notify_all();
}

void SendQueue::flush() {
  std::unique_lock lock(mutex_);
  wait_for_at_most(0, lock);
}

void SendQueue::wait_for_at_most(std::size_t frames, std::unique_lock<std::mutex>& lock) {
  changed_.wait(lock, [&] { return failure_ || frames_.size() <= frames; });
  if (failure_) std::rethrow_exception(failure_);
}

void SendQueue::send_until(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return !frames_.empty(); }) && !stop.stop_requested()) {
    OutgoingFrame frame = std::move(frames_.front());
    lock.unlock();
    try {
      call_.write(std::move(frame));
    } catch (...) {
      lock.lock();
      failure_ = std::current_exception();
      frames_.clear();
      changed_.notify_all();
      return;
    }
    lock.lock();
    frames_.pop_front();
    if (frames_.size() <= kRefillFrames) changed_.notify_all();
  }
}

}  // namespace restride
