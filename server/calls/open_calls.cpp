#include "server/calls/open_calls.h"

#include "base/fail.h"
#include "proto/grpc_bridge.h"

namespace restride {

void OpenCalls::cancel_stalled(bool contended) {
  constexpr double kContendedStallSeconds = 2;
  const std::lock_guard lock(mutex_);
  const bool was_full = std::exchange(refused_any_, false);
  // One at a time, since ending the worst may be enough.
  GrpcCall* worst = nullptr;
  double longest = 0;
  const Clock::time_point now = Clock::now();
  for (GrpcCall* call : calls_) {
    const double waited = std::chrono::duration<double>(now - call->waiting_since_.load()).count();
    const bool in_the_way = was_full || (contended && call->has_written_);
    const bool overdue =
        waited > limits_.stall_seconds || (in_the_way && waited > kContendedStallSeconds);
    if (overdue && waited > longest && !call->stalled_) {
      worst = call;
      longest = waited;
    }
  }
  if (worst == nullptr) return;
  worst->stalled_ = true;
  worst->context_.TryCancel();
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
  if (calls_.calls_.empty()) calls_.emptied_.notify_all();
}

void GrpcCall::open() {
  const DaemonLimits& limits = calls_.limits_;
  const std::lock_guard lock(calls_.mutex_);
  if (calls_.closed_) fail(ErrorCode::kUnavailable, "the daemon is shutting down");
  if (std::ssize(calls_.calls_) - limits.running_requests >= limits.queued_requests) {
    calls_.refused_any_ = true;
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
  check_cancelled();
  if (!arrived) return std::nullopt;
  record.bytes_received += static_cast<std::int64_t>(buffer.Length());
  return from_buffer(buffer);
}

void GrpcCall::write(OutgoingFrame frame) {
  const grpc::ByteBuffer buffer = to_buffer(std::move(frame));
  has_written_ = true;
  waiting_since_ = Clock::now();
  const bool sent = stream_.Write(buffer);
  waiting_since_ = Clock::time_point::max();
  if (!sent) fail_as_cancelled();
  record.bytes_sent += static_cast<std::int64_t>(buffer.Length());
}

void GrpcCall::check_cancelled() {
  if (calls_.aborted_ || stalled_ || context_.IsCancelled()) fail_as_cancelled();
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
