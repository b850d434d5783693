#include "server/calls/open_calls.h"

#include <map>

#include "base/fail.h"
#include "proto/grpc_bridge.h"

namespace restride {

void OpenCalls::cancel_stalled() {
  const std::lock_guard lock(mutex_);
  const Clock::time_point now = Clock::now();
  for (GrpcCall* call : calls_) {
    const double waited = std::chrono::duration<double>(now - call->waiting_since_.load()).count();
    if (waited > limits_.stall_seconds && !call->stalled_.exchange(true))
      call->context_.TryCancel();
  }
}

bool OpenCalls::has_just_idled(std::chrono::nanoseconds lull) {
  const std::lock_guard lock(mutex_);
  if (!calls_.empty() || Clock::now() - lull < last_end_) return false;
  last_end_ = Clock::time_point::max();
  return true;
}

bool OpenCalls::has_room_for(const std::string& user) const {
  const std::int64_t most = std::int64_t{limits_.running_requests} + limits_.queued_requests;
  if (std::ssize(calls_) < most) return true;
  // Those who came first cannot keep another user from an equal share.
  std::map<std::string_view, std::int64_t> open{{user, 0}};
  for (const GrpcCall* call : calls_) ++open[call->user->name];
  return open[user] * std::ssize(open) < most;
}

void OpenCalls::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
}

void OpenCalls::drain(double seconds) {
  std::unique_lock lock(mutex_);
  emptied_.wait_for(lock, std::chrono::duration<double>(seconds), [&] { return calls_.empty(); });
  aborted_ = true;
}

GrpcCall::~GrpcCall() {
  const std::lock_guard lock(calls_.mutex_);
  calls_.calls_.erase(this);
  calls_.last_end_ = Clock::now();
  if (calls_.calls_.empty()) calls_.emptied_.notify_all();
}

void GrpcCall::open() {
  const DaemonLimits& limits = calls_.limits_;
  const std::lock_guard lock(calls_.mutex_);
  if (calls_.closed_) fail(ErrorCode::kUnavailable, "the daemon is shutting down");
  if (!calls_.has_room_for(user->name)) {
    fail(ErrorCode::kLimitExceeded,
         "the daemon is at its limit of {} running and {} queued requests (--max-requests, "
         "--max-queued)",
         limits.running_requests, limits.queued_requests);
  }
  calls_.calls_.insert(this);
}

std::optional<IncomingFrame> GrpcCall::read() {
  grpc::ByteBuffer buffer;
  waiting_since_ = Clock::now();
  const bool arrived = stream_.Read(&buffer);
  waiting_since_ = Clock::time_point::max();
  // A cancelled stream must not pass for one that has ended.
  if (!arrived) trusted_until_ = Clock::time_point::min();
  check_cancelled();
  if (!arrived) return std::nullopt;
  record.bytes_received += static_cast<std::int64_t>(buffer.Length());
  return from_buffer(buffer);
}

void GrpcCall::write(OutgoingFrame frame) {
  const grpc::ByteBuffer buffer = to_buffer(std::move(frame));
  waiting_since_ = Clock::now();
  const bool sent = stream_.Write(buffer);
  waiting_since_ = Clock::time_point::max();
  if (!sent) fail_as_cancelled();
  record.bytes_sent += static_cast<std::int64_t>(buffer.Length());
}

void GrpcCall::check_cancelled() {
  if (calls_.aborted_ || stalled_) fail_as_cancelled();
  // Asking gRPC takes a lock, for which threads that open many stacks would queue.
  const Clock::time_point now = Clock::now();
  if (now < trusted_until_.load()) return;
  if (context_.IsCancelled()) fail_as_cancelled();
  trusted_until_ = now + std::chrono::milliseconds(1);
}

void GrpcCall::fail_as_cancelled() const {
  if (stalled_) fail(ErrorCode::kCancelled, "the client stalled (--stall-timeout)");
  if (calls_.aborted_) fail(ErrorCode::kUnavailable, "the daemon is shutting down");
  // The client's own timer may fire a moment before the daemon's copy of it.
  if (context_.deadline() < std::chrono::system_clock::now() + std::chrono::milliseconds(50)) {
    fail(ErrorCode::kDeadlineExceeded, "the call's deadline passed");
  }
  fail(ErrorCode::kCancelled, "the client cancelled the call or went away");
}

}  // namespace restride
