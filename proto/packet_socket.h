#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/descriptor.h"

namespace restride {

/// Added to the path of a daemon's Unix socket, it gives the path of its hand-off socket.
inline constexpr const char* kHandoffSuffix = ".handoff";

struct Packet {
  /// Empty when the peer has closed the connection.
  std::string text;
  Descriptor attached;
};

/// Unix sockets that carry short text packets and descriptors, which gRPC cannot.
Descriptor listen_for_packets(const std::string& path);
Descriptor connect_for_packets(const std::string& path);

/// Removes a Unix socket of any type on which nobody listens, as a crash leaves one.
void remove_dead_socket(const std::string& path);

/// Waits until a packet, a connection or the end is pending. False when the time ran out.
bool wait_readable(const Descriptor& socket, int milliseconds);

/// False when the peer is gone, or has had no room for a second.
bool send_packet(const Descriptor& socket, std::string_view text, int attached = -1);
/// Never waits. Nothing when no packet is pending.
std::optional<Packet> receive_packet(const Descriptor& socket);

}  // namespace restride
