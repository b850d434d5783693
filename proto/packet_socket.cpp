#include "proto/packet_socket.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include "base/fail.h"

namespace restride {
namespace {

/// Opens a socket and calls `bind` or `connect` on it. On failure, errno says why.
std::optional<Descriptor> unix_socket(const std::string& path, int type,
                                      int (*attach)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof(address.sun_path)) {
    fail(ErrorCode::kInvalidRequest, "the socket path {} is longer than {} bytes", path,
         sizeof(address.sun_path) - 1);
  }
  path.copy(address.sun_path, path.size());
  Descriptor socket(::socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), path);
  if (socket.number() < 0 ||
      attach(socket.number(), reinterpret_cast<sockaddr*>(&address), sizeof(address)) != 0) {
    return std::nullopt;
  }
  return socket;
}

bool wait_for(const Descriptor& socket, short event, int milliseconds) {
  pollfd watch{.fd = socket.number(), .events = event};
  int ready = 0;
  do {
    ready = ::poll(&watch, 1, milliseconds);
  } while (ready < 0 && errno == EINTR);
  return ready > 0;
}

struct alignas(cmsghdr) OneDescriptor {
  std::array<char, CMSG_SPACE(sizeof(int))> bytes{};
};

}  // namespace

Descriptor listen_for_packets(const std::string& path) {
  auto socket = unix_socket(path, SOCK_SEQPACKET, ::bind);
  if (!socket || ::listen(socket->number(), SOMAXCONN) != 0) fail_errno("listen on", path);
  return std::move(*socket);
}

Descriptor connect_for_packets(const std::string& path) {
  auto socket = unix_socket(path, SOCK_SEQPACKET, ::connect);
  if (!socket) fail_errno("connect to", path);
  return std::move(*socket);
}

void remove_dead_socket(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::is_socket(path, ignored)) return;
  if (!unix_socket(path, SOCK_STREAM, ::connect) && errno == ECONNREFUSED) {
    std::filesystem::remove(path, ignored);
  }
}

bool wait_readable(const Descriptor& socket, int milliseconds) {
  return wait_for(socket, POLLIN, milliseconds);
}

bool send_packet(const Descriptor& socket, std::string_view text, int attached) {
  iovec body{const_cast<char*>(text.data()), text.size()};
  msghdr message{.msg_iov = &body, .msg_iovlen = 1};
  OneDescriptor control;
  if (attached >= 0) {
    message.msg_control = control.bytes.data();
    message.msg_controllen = control.bytes.size();
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_len = CMSG_LEN(sizeof(int));
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(header), &attached, sizeof(int));
  }
  constexpr int kPatienceMs = 1000;
  wait_for(socket, POLLOUT, kPatienceMs);
  return ::sendmsg(socket.number(), &message, MSG_NOSIGNAL | MSG_DONTWAIT) >= 0;
}

std::optional<Packet> receive_packet(const Descriptor& socket) {
  std::array<char, 128> text{};
  iovec body{text.data(), text.size()};
  OneDescriptor control;
  // No room for padding, so that the kernel drops any second descriptor.
  msghdr message{.msg_iov = &body,
                 .msg_iovlen = 1,
                 .msg_control = control.bytes.data(),
                 .msg_controllen = CMSG_LEN(sizeof(int))};
  const ssize_t count = ::recvmsg(socket.number(), &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (count < 0 && errno == EAGAIN) return std::nullopt;
  Packet packet;
  if (count < 0) return packet;
  packet.text.assign(text.data(), count);
  const cmsghdr* header = CMSG_FIRSTHDR(&message);
  if (header != nullptr && header->cmsg_type == SCM_RIGHTS &&
      header->cmsg_len == CMSG_LEN(sizeof(int))) {
    int number = -1;
    std::memcpy(&number, CMSG_DATA(header), sizeof(int));
    packet.attached = Descriptor(number, "shared memory");
  }
  return packet;
}

}  // namespace restride
