#include "server/calls/stream_sink.h"

#include <algorithm>

#include "proto/messages.h"

namespace restride {

void StreamSink::send(OutgoingFrame frame) {
  // Without an owner, a payload is valid only now.
  if (queue_ && (frame.owner || frame.payload.empty())) return queue_->push(std::move(frame));
  if (queue_) queue_->flush();
  call_.write(std::move(frame));
}

void StreamSink::begin(const ResultInfo& result) {
  result_ = result;
  v1::ReadStackResponse response;
  *response.mutable_header()->mutable_result() = to_wire(result);
  response.mutable_header()->set_version(version_);
  send(frame_of(response));
  last_report_ = std::chrono::steady_clock::now();
}

void StreamSink::write(const Block& block) {
  for_each_run(block, result_.arrays.at(block.array),
               [&](std::int64_t offset, std::span<const std::byte> bytes) {
                 for (std::size_t done = 0; done < bytes.size(); done += chunk_bytes_) {
                   const auto chunk =
                       bytes.subspan(done, std::min(chunk_bytes_, bytes.size() - done));
                   send(chunk_frame(block.array, offset + static_cast<std::int64_t>(done), chunk,
                                    block.owner));
                 }
               });
}

void StreamSink::finish(const Summary& summary, const std::optional<v1::Lease>& lease) {
  last_report_.reset();
  v1::ReadStackResponse response;
  *response.mutable_summary() = to_wire(summary);
  if (lease) *response.mutable_summary()->mutable_lease() = *lease;
  send(frame_of(response));
  if (queue_) queue_->flush();
}

void StreamSink::report_progress(double done) {
  constexpr std::chrono::milliseconds kInterval(200);
  const auto now = std::chrono::steady_clock::now();
  if (!last_report_ || now - *last_report_ < kInterval) return;
  last_report_ = now;
  v1::ReadStackResponse response;
  response.mutable_progress()->set_done(done);
  send(frame_of(response));
}

}  // namespace restride
