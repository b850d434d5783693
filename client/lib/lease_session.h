#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "proto/packet_socket.h"
#include "restride/v1/restride.pb.h"

namespace restride {

/// A connection to a daemon's hand-off socket. Its leases keep it open. Thread-safe.
class LeaseSession : public std::enable_shared_from_this<LeaseSession> {
 public:
  /// Null when the daemon at `address` offers no hand-off.
  static std::shared_ptr<LeaseSession> connect(const std::string& address);

  explicit LeaseSession(Descriptor socket);

  const std::string& token() const { return token_; }
  bool is_alive();

  /// Returns a pointer to each array. The lease ends when all are released.
  std::vector<std::shared_ptr<std::byte>> open(const v1::Lease& lease,
                                               std::optional<int> cuda_device);

 private:
  Packet await_packet();
  void send(std::string_view verb, std::uint64_t lease) const;

  const Descriptor socket_;
  /// Pairs each request with its answer.
  std::mutex mutex_;
  std::string token_;
};

}  // namespace restride
