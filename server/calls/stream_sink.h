#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "array/sink.h"
#include "server/calls/send_queue.h"

namespace restride {

/// Sends a result as a header, chunks and a summary.
class StreamSink final : public Sink {
 public:
  enum class Mode {
    kShort,
    kLong,  ///< As fast as the thread that writes it, so that thread does nothing else.
    kPart,  ///< Short of cores and cache instead, so its chunks are smaller.
  };

  StreamSink(Call& call, bool any_order, std::string version, Mode mode)
      : call_(call),
        any_order_(any_order),
        version_(std::move(version)),
        chunk_bytes_(mode == Mode::kPart ? kChunkBytes / 2 : kChunkBytes) {
    if (mode == Mode::kLong) queue_.emplace(call);
  }

  SinkNeeds needs(const ResultInfo& result, std::size_t) const override {
    return needs_of_stream(any_order_, result);
  }
  void begin(const ResultInfo& result) override;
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
  std::size_t chunk_bytes_;
  ResultInfo result_;
  /// Set between the header and the summary.
  std::optional<std::chrono::steady_clock::time_point> last_report_;
};

}  // namespace restride
