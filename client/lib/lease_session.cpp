#include "client/lib/lease_session.h"

#include <sys/mman.h>
#include <sys/socket.h>

#include "base/fail.h"
#include "client/lib/cuda_import.h"
#include "proto/conventions.h"

namespace restride {
namespace {

std::shared_ptr<std::byte> map_shared(const Descriptor& memory, std::int64_t size) {
  void* mapping = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, memory.number(), 0);
  if (mapping == MAP_FAILED) fail_errno("map", "the daemon's shared memory");
  return {static_cast<std::byte*>(mapping), [size](std::byte* data) { ::munmap(data, size); }};
}

}  // namespace

std::shared_ptr<LeaseSession> LeaseSession::connect(const std::string& address) {
  const std::string path = unix_socket_path(address);
  if (path.empty()) return nullptr;
  try {
    return std::make_shared<LeaseSession>(connect_for_packets(path + kHandoffSuffix));
  } catch (const Error&) {
    return nullptr;
  }
}

LeaseSession::LeaseSession(Descriptor socket) : socket_(std::move(socket)) {
  token_ = await_packet().text;
}

bool LeaseSession::is_alive() {
  const std::lock_guard lock(mutex_);
  // The daemon never speaks unasked, so anything to read is the end.
  return !wait_readable(socket_, 0);
}

Packet LeaseSession::await_packet() {
  constexpr int kPatienceMs = 10'000;
  wait_readable(socket_, kPatienceMs);
  std::optional<Packet> packet = receive_packet(socket_);
  if (!packet || packet->text.empty()) {
    // A late answer must not be taken for the next one's. The leases stay open.
    ::shutdown(socket_.number(), SHUT_RD);
    fail(ErrorCode::kUnavailable, "the daemon does not answer on {}", socket_.name());
  }
  return std::move(*packet);
}

void LeaseSession::send(std::string_view verb, std::uint64_t lease) const {
  send_packet(socket_, fmt::format("{} {}", verb, lease));
}

std::vector<std::shared_ptr<std::byte>> LeaseSession::open(const v1::Lease& lease,
                                                           std::optional<int> cuda_device) {
  struct Held {
    std::shared_ptr<void> lease;
    /// Declared last, so that it is unmapped before the daemon may reuse it.
    std::shared_ptr<std::byte> memory;
  };
  const auto held = std::make_shared<Held>();
  held->lease = {nullptr, [session = shared_from_this(), id = lease.id()](void*) {
                   session->send("release", id);
                 }};
  std::unique_lock lock(mutex_);
  send("open", lease.id());
  const Packet answer = await_packet();
  lock.unlock();
  if (answer.text != "ok") fail(ErrorCode::kUnavailable, "the daemon no longer has the result");
  held->memory = cuda_device ? import_device_memory(*cuda_device, lease.cuda_ipc_handle())
                             : map_shared(answer.attached, lease.size());
  std::vector<std::shared_ptr<std::byte>> arrays;
  for (const std::int64_t offset : lease.offsets()) {
    arrays.emplace_back(held, held->memory.get() + offset);
  }
  return arrays;
}

}  // namespace restride
