#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "client/lib/rpc.h"
#include "restride/receiver.h"

namespace restride {

/// A set of byte ranges.
class Coverage {
 public:
  using Range = std::pair<std::int64_t, std::int64_t>;
  /// Returns the pieces of [begin, end) that were not yet in the set, ascending.
  std::vector<Range> add(std::int64_t begin, std::int64_t end);
  std::int64_t total() const { return total_; }
  /// Whether the set is exactly [0, size).
  bool is_whole(std::int64_t size) const;

 private:
  std::map<std::int64_t, std::int64_t> ends_;
  std::int64_t total_ = 0;
};

/// The chunks of an attempt overlap or leave a gap.
class CoverageError : public Error {
 public:
  explicit CoverageError(const std::string& detail)
      : Error(ErrorCode::kBadData, "the daemon's response is damaged: " + detail) {}
};

/// Checks the response streams of one call, over all its parts and attempts, and gives the
/// receiver each byte once.
class Assembly {
 public:
  explicit Assembly(Receiver& receiver)
      : receiver_(receiver), any_order_(receiver.accepts_any_order()) {}

  bool any_order() const { return any_order_; }
  /// Empty before the first header.
  const std::string& version() const { return version_; }
  std::int64_t bytes_delivered() const { return bytes_delivered_; }

  /// The first header begins the receiver, and later ones must agree with it.
  void take_header(const v1::Header& header);
  /// The streams that follow start again from the first byte.
  void restart();
  /// Takes one response stream to its end. Several may be taken at once, after the first header.
  v1::Summary take_stream(Rpc& rpc, bool read_ahead,
                          const std::function<void(double)>& on_progress);
  void check_covers(const ResultInfo& result) const;
  /// Finishes the receiver if the attempt has covered the summary's result.
  void finish(const Summary& summary);

 private:
  void take_chunk(const v1::Chunk& chunk, const Pieces& data);

  Receiver& receiver_;
  const bool any_order_;
  std::string serialized_result_;
  std::string version_;
  ResultInfo result_;
  std::mutex mutex_;
  /// One per array.
  std::vector<Coverage> in_attempt_;
  std::vector<Coverage> delivered_;
  std::atomic<std::int64_t> bytes_delivered_ = 0;
};

}  // namespace restride
