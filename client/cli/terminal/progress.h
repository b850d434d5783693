#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string_view>

namespace restride::cli {

/// A bar with the rate and the time left on a terminal, and occasional plain lines in a log.
/// A quick job shows nothing. Thread-safe.
class Progress {
 public:
  /// `total_bytes` is called only when there is something to show.
  Progress(bool quiet, std::function<std::int64_t()> total_bytes);
  ~Progress();

  /// `share` runs from 0 to 1. `detail` is shown after it.
  void update(double share, std::string_view detail = {});

  double seconds() const;

  /// Whether somebody is watching, or the log has had a line and should get the last one too.
  bool wants_closing_line() const { return !quiet_ && (interactive_ || has_shown_); }

 private:
  bool quiet_;
  bool interactive_;
  std::function<std::int64_t()> total_bytes_;
  bool has_shown_ = false;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double next_seconds_;
  std::mutex mutex_;
};

}  // namespace restride::cli
