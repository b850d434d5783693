#include "client/lib/assembly.h"

#include <algorithm>
#include <limits>

#include "base/fail.h"
#include "proto/messages.h"

namespace restride {
namespace {

[[noreturn]] void fail_as_damaged(std::string_view what) {
  fail(ErrorCode::kBadData, "the daemon's response is damaged: {}", what);
}

}  // namespace

std::vector<Coverage::Range> Coverage::add(std::int64_t begin, std::int64_t end) {
  std::vector<Range> fresh;
  if (begin == end) return fresh;
  Range merged{begin, end};
  auto next = ends_.upper_bound(begin);
  if (next != ends_.begin() && std::prev(next)->second >= begin) --next;
  for (; next != ends_.end() && next->first <= end; next = ends_.erase(next)) {
    if (next->first > begin) fresh.emplace_back(begin, next->first);
    begin = std::max(begin, next->second);
    merged = {std::min(merged.first, next->first), std::max(merged.second, next->second)};
  }
  if (begin < end) fresh.emplace_back(begin, end);
  ends_.insert(next, merged);
  for (const auto& [from, to] : fresh) total_ += to - from;
  return fresh;
}

bool Coverage::is_whole(std::int64_t size) const {
  return total_ == size && (ends_.empty() || ends_.rbegin()->second == size);
}

void Assembly::take_header(const v1::Header& header) {
  const std::string serialized = header.result().SerializeAsString();
  if (!delivered_.empty()) {
    if (serialized == serialized_result_ && header.version() == version_) return;
    fail(ErrorCode::kInputChanged, "the input changed between two connections of one call");
  }
  if (header.result().arrays().empty()) fail_as_damaged("its header lists no array");
  serialized_result_ = serialized;
  version_ = header.version();
  result_ = from_wire(header.result());
  delivered_.resize(result_.arrays.size());
  restart();
  receiver_.begin(result_);
}

void Assembly::restart() { in_attempt_.assign(delivered_.size(), {}); }

void Assembly::take_chunk(const v1::Chunk& chunk, const Pieces& data) {
  const auto array = static_cast<std::size_t>(chunk.array());
  if (array >= result_.arrays.size()) fail_as_damaged("a chunk belongs to no array");
  const std::int64_t length = result_.arrays[array].byte_count;
  const std::int64_t limit =
      length == kUnknownExtent ? std::numeric_limits<std::int64_t>::max() : length;
  const std::int64_t size = total_size(data);
  if (chunk.offset() < 0 || chunk.offset() > limit - size) {
    fail_as_damaged("a chunk lies outside its array");
  }
  if (crc32_of(data) != chunk.crc32()) fail_as_damaged("a chunk's checksum is wrong");

  std::unique_lock lock(mutex_);
  Coverage& seen = in_attempt_[array];
  const std::int64_t before = seen.total();
  if ((!any_order_ || length == kUnknownExtent) && chunk.offset() != before) {
    fail_as_damaged("a chunk is out of order");
  }
  seen.add(chunk.offset(), chunk.offset() + size);
  if (seen.total() != before + size) throw CoverageError("some bytes came twice");
  const auto fresh = delivered_[array].add(chunk.offset(), chunk.offset() + size);
  lock.unlock();

  for (const auto& [begin, end] : fresh) {
    std::int64_t offset = chunk.offset();
    for (const auto piece : data) {
      const std::int64_t from = std::max(begin, offset);
      const std::int64_t to = std::min(end, offset + std::ssize(piece));
      if (from < to) receiver_.receive(array, from, piece.subspan(from - offset, to - from));
      offset += std::ssize(piece);
    }
    bytes_delivered_ += end - begin;
  }
}

v1::Summary Assembly::take_stream(Rpc& rpc, bool read_ahead,
                                  const std::function<void(double)>& on_progress) {
  // By then the result is long enough to pay for a thread.
  constexpr int kChunksBeforeReadingAhead = 4;
  std::optional<v1::Summary> summary;
  bool has_header = false;
  std::int64_t chunks = 0;
  while (const std::optional<IncomingFrame> frame = rpc.read()) {
    v1::ReadStackResponse response;
    const Pieces data = parse_response_frame(*frame, response);
    if (summary || has_header == response.has_header()) fail_as_damaged("it is out of order");
    has_header = true;
    if (response.has_header()) take_header(response.header());
    if (response.has_progress()) on_progress(response.progress().done());
    if (response.has_summary()) summary = response.summary();
    if (!response.has_chunk()) continue;
    if (++chunks == kChunksBeforeReadingAhead && read_ahead) rpc.read_ahead();
    take_chunk(response.chunk(), data);
  }
  if (!summary) fail_as_damaged("it is truncated before its summary");
  return *summary;
}

void Assembly::check_covers(const ResultInfo& result) const {
  if (result.arrays.size() != result_.arrays.size()) {
    fail_as_damaged("its summary and header differ");
  }
  for (std::size_t array = 0; array < result_.arrays.size(); ++array) {
    const std::int64_t promised = result_.arrays[array].byte_count;
    const std::int64_t size = result.arrays[array].byte_count;
    if ((promised != kUnknownExtent && promised != size) || !in_attempt_[array].is_whole(size) ||
        !delivered_[array].is_whole(size)) {
      throw CoverageError(fmt::format("it has {} of the {} bytes of '{}'",
                                      in_attempt_[array].total(), std::max(size, promised),
                                      result_.arrays[array].name));
    }
  }
}

void Assembly::finish(const Summary& summary) {
  check_covers(summary.result);
  receiver_.finish(summary);
}

}  // namespace restride
