#include "server/calls/addresses.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <memory>

#include "base/fail.h"
#include "proto/conventions.h"
#include "proto/packet_socket.h"

namespace restride {
namespace {

bool is_loopback(const addrinfo& entry) {
  if (entry.ai_family == AF_INET6) {
    return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6*>(entry.ai_addr)->sin6_addr);
  }
  const in_addr host = reinterpret_cast<const sockaddr_in*>(entry.ai_addr)->sin_addr;
  return ntohl(host.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

/// Returns an errno, or 0.
int try_binding(const addrinfo& entry) {
  const Descriptor probe(::socket(entry.ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0), "a socket");
  if (probe.number() < 0) return errno;
  const int on = 1;
  ::setsockopt(probe.number(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  return ::bind(probe.number(), entry.ai_addr, entry.ai_addrlen) == 0 ? 0 : errno;
}

}  // namespace

void check_listen_address(const std::string& address, bool may_be_public) {
  if (const std::string path = unix_socket_path(address); !path.empty()) {
    remove_dead_socket(path);
    listen_for_packets(path);
    ::unlink(path.c_str());
    return;
  }
  const std::size_t colon = address.rfind(':');
  const char* end = address.data() + address.size();
  std::uint16_t port = 0;
  const auto parsed = std::from_chars(address.data() + (colon + 1), end, port);
  if (colon == std::string::npos || colon == 0 || parsed.ec != std::errc() || parsed.ptr != end) {
    fail(ErrorCode::kInvalidRequest, "'{}' is not an address: write HOST:PORT or unix:PATH",
         address);
  }
  std::string host = address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);

  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = ::getaddrinfo(host.c_str(), &address[colon + 1], &hints, &first)) {
    fail(ErrorCode::kIo, "cannot listen on {}: {}", address, ::gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, ::freeaddrinfo);
  // A name may have an IPv6 address on a host without IPv6, so one usable address is enough.
  bool usable = false;
  int error = 0;
  for (const addrinfo* entry = first; entry != nullptr && error != EADDRINUSE;
       entry = entry->ai_next) {
    if (!may_be_public && !is_loopback(*entry)) {
      fail(ErrorCode::kInvalidRequest,
           "{} is open to other machines without TLS and authentication: give --insecure if that "
           "is meant",
           address);
    }
    error = try_binding(*entry);
    usable = usable || error == 0;
  }
  errno = error;
  if (!usable || error == EADDRINUSE) fail_errno("listen on", address);
}

std::string with_port(const std::string& address, int port) {
  if (!unix_socket_path(address).empty()) return address;
  return fmt::format("{}:{}", address.substr(0, address.rfind(':')), port);
}

}  // namespace restride
