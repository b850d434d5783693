#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "server/handoff/lent_memory.h"

namespace restride {

/// One client's connection to the hand-off socket, and the memory lent to it. Memory never passes
/// from one session to another, so no client can see another's pixels. Thread-safe.
class HandoffSession {
 public:
  explicit HandoffSession(Descriptor socket);

  const std::string& token() const { return token_; }

  /// Sends the token, and answers the client until it leaves or `close` is called. Then frees all.
  void serve();
  void close();

  /// Memory that the client has released and that `fits`, or null.
  std::unique_ptr<LentMemory> take_spare(const std::function<bool(const LentMemory&)>& fits);
  void free_spares();

  /// Returns the lease's id.
  std::uint64_t lend(std::unique_ptr<LentMemory> memory);

  /// Leases and spares.
  std::int64_t bytes_held() const;

 private:
  using Clock = std::chrono::steady_clock;
  struct Held {
    std::unique_ptr<LentMemory> memory;
    /// None for a lease that the client has opened.
    std::optional<Clock::time_point> expiry;
  };

  /// These need the mutex.
  void answer_pending();
  void answer(const std::string& request);

  const Descriptor socket_;
  const std::string token_;
  mutable std::mutex mutex_;
  bool ended_ = false;
  std::uint64_t last_id_ = 0;
  std::map<std::uint64_t, Held> leases_;
  /// The most recently released comes last.
  std::vector<Held> spares_;
};

}  // namespace restride
