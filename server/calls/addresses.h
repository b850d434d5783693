#pragma once

#include <string>

namespace restride {

/// Throws unless the daemon can listen on "host:port" or "unix:PATH", and may: `may_be_public`
/// allows more than loopback. gRPC's own checks would take a live Unix socket from its owner, and
/// say little about a port.
void check_listen_address(const std::string& address, bool may_be_public);

/// "host:port" with its port replaced; a Unix address as it is.
std::string with_port(const std::string& address, int port);

}  // namespace restride
