#include "server/handoff/handoff_session.h"

#include <fmt/format.h>
#include <sys/random.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "base/fail.h"
#include "proto/packet_socket.h"

namespace restride {
namespace {

constexpr std::chrono::seconds kTimeToOpen(60);
constexpr std::chrono::seconds kSpareLifetime(10);
constexpr std::size_t kMaxSpares = 4;

std::string random_token() {
  std::array<unsigned char, 16> bytes{};
  if (::getrandom(bytes.data(), bytes.size(), 0) != std::ssize(bytes)) {
    fail_errno("make", "a session token");
  }
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

}  // namespace

HandoffSession::HandoffSession(Descriptor socket)
    : socket_(std::move(socket)), token_(random_token()) {}

void HandoffSession::serve() {
  constexpr int kExpiryIntervalMs = 1000;
  send_packet(socket_, token_);
  while (true) {
    wait_readable(socket_, kExpiryIntervalMs);
    const std::lock_guard lock(mutex_);
    answer_pending();
    const auto is_over = [&](const Held& held) {
      return ended_ || (held.expiry && *held.expiry < Clock::now());
    };
    std::erase_if(leases_, [&](const auto& lease) { return is_over(lease.second); });
    std::erase_if(spares_, is_over);
    if (ended_) return;
  }
}

void HandoffSession::close() { ::shutdown(socket_.number(), SHUT_RDWR); }

void HandoffSession::answer_pending() {
  while (!ended_) {
    const std::optional<Packet> packet = receive_packet(socket_);
    if (!packet) return;
    ended_ = packet->text.empty();
    if (!ended_) answer(packet->text);
  }
}

void HandoffSession::answer(const std::string& request) {
  std::string verb;
  std::uint64_t id = 0;
  std::istringstream(request) >> verb >> id;
  const auto lease = leases_.find(id);
  if (verb == "open") {
    const bool known = lease != leases_.end();
    if (known) lease->second.expiry.reset();
    ended_ = !send_packet(socket_, known ? "ok" : "unknown",
                          known ? lease->second.memory->descriptor : -1);
  } else if (lease != leases_.end() && (verb == "release" || verb == "discard")) {
    if (verb == "release") {
      spares_.push_back({std::move(lease->second.memory), Clock::now() + kSpareLifetime});
    }
    if (spares_.size() > kMaxSpares) spares_.erase(spares_.begin());
    leases_.erase(lease);
  }
}

std::unique_ptr<LentMemory> HandoffSession::take_spare(
    const std::function<bool(const LentMemory&)>& fits) {
  const std::lock_guard lock(mutex_);
  // A release may still be on its way: it came through another socket than the call did.
  answer_pending();
  const auto spare =
      std::ranges::find_if(spares_, [&](const Held& held) { return fits(*held.memory); });
  if (spare == spares_.end()) return nullptr;
  std::unique_ptr<LentMemory> memory = std::move(spare->memory);
  spares_.erase(spare);
  return memory;
}

void HandoffSession::free_spares() {
  const std::lock_guard lock(mutex_);
  answer_pending();
  spares_.clear();
}

std::uint64_t HandoffSession::lend(std::unique_ptr<LentMemory> memory) {
  const std::lock_guard lock(mutex_);
  if (ended_) fail(ErrorCode::kCancelled, "the hand-off session ended during the call");
  leases_[++last_id_] = {std::move(memory), Clock::now() + kTimeToOpen};
  return last_id_;
}

std::int64_t HandoffSession::bytes_held() const {
  const std::lock_guard lock(mutex_);
  std::int64_t bytes = 0;
  for (const auto& [id, held] : leases_) bytes += held.memory->size;
  for (const Held& held : spares_) bytes += held.memory->size;
  return bytes;
}

}  // namespace restride
