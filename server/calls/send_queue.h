#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>

#include "server/calls/call.h"

namespace restride {

/// Writes a call's messages on a thread of its own, so that the next are checksummed meanwhile.
/// Both functions throw what a write threw.
class SendQueue {
 public:
  explicit SendQueue(Call& call);

  /// Waits while a few messages are queued.
  void push(OutgoingFrame frame);
  void flush();

 private:
  void send_until(const std::stop_token& stop);
  void wait_for_at_most(std::size_t frames, std::unique_lock<std::mutex>& lock);

  Call& call_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  /// The first is being written.
  std::deque<OutgoingFrame> frames_;
  std::exception_ptr failure_;
  std::jthread sender_;
};

}  // namespace restride
