#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/sync_stream.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <set>

#include "server/calls/call.h"
#include "server/policy/settings.h"

namespace restride {

using RawStream = grpc::ServerReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>;

class GrpcCall;

/// The calls in progress: it bounds their number, and ends those that stall. Thread-safe.
class OpenCalls {
 public:
  explicit OpenCalls(const DaemonLimits& limits) : limits_(limits) {}

  /// Cancels calls whose client has kept them waiting past the limit.
  void cancel_stalled();
  /// True once for each lull that has lasted this long since a call ended.
  bool has_just_idled(std::chrono::nanoseconds lull);
  /// Refuses new calls from now on.
  void close();
  /// Waits for the open calls, and after `seconds` makes them fail.
  void drain(double seconds);

 private:
  friend class GrpcCall;
  using Clock = std::chrono::steady_clock;

  /// Needs the mutex.
  bool has_room_for(const std::string& user) const;

  const DaemonLimits& limits_;
  std::mutex mutex_;
  std::condition_variable emptied_;
  std::set<GrpcCall*> calls_;
  Clock::time_point last_end_ = Clock::time_point::max();
  bool closed_ = false;
  std::atomic<bool> aborted_ = false;
};

class GrpcCall final : public Call {
 public:
  GrpcCall(OpenCalls& calls, grpc::ServerContext& context, RawStream& stream)
      : calls_(calls), context_(context), stream_(stream) {}
  ~GrpcCall() override;

  /// Joins the open calls, or throws if the daemon is full or shutting down.
  void open();

  std::optional<IncomingFrame> read() override;
  void write(OutgoingFrame frame) override;
  void check_cancelled() override;
  bool is_local() const override { return record.peer.starts_with("unix:"); }

 private:
  friend class OpenCalls;
  using Clock = OpenCalls::Clock;

  [[noreturn]] void fail_as_cancelled() const;

  OpenCalls& calls_;
  grpc::ServerContext& context_;
  RawStream& stream_;
  /// The far future while the call is not waiting for its client.
  std::atomic<Clock::time_point> waiting_since_ = Clock::time_point::max();
  std::atomic<bool> stalled_ = false;
  std::atomic<Clock::time_point> trusted_until_ = Clock::time_point::min();
};

}  // namespace restride
