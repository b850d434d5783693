#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "core/sink.h"
#include "server/send_queue.h"

namespace restride {

/// Sends a result as a header, chunks and a summary.
class StreamSink final : public Sink {
 public:
  /// With `send_aside`, another thread writes the messages.
  StreamSink(Call& call, bool any_order, std::string version, bool send_aside)
      : call_(call), any_order_(any_order), version_(std::move(version)) {
    if (send_aside) queue_.emplace(call);
  }

  SinkNeeds begin(const ResultInfo& result) override;
  void write(const Block& block) override;
  void finish(const Summary& summary) override { finish(summary, std::nullopt); }

  void finish(const Summary& summary, const std::optional<v1::Lease>& lease);
  /// Sends a few reports a second, and none for a short call.
  void report_progress(double done);

 private:
  void send(OutgoingFrame frame);

  Call& call_;
  std::optional<SendQueue> queue_;
  bool any_order_;
  std::string version_;
  ResultInfo result_;
  /// Set between the header and the summary.
  std::optional<std::chrono::steady_clock::time_point> last_report_;
};

}  // namespace restride
