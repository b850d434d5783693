#include "base/descriptor.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "base/fail.h"

namespace restride {

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(number_, other.number_);
  std::swap(name_, other.name_);
  return *this;
}

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

Descriptor Descriptor::open(const std::string& path, int flags) {
  const int number = ::open(path.c_str(), flags | O_CLOEXEC, 0666);
  if (number < 0) fail_errno("open", path);
  return {number, path};
}

Descriptor Descriptor::open_input(int at, const std::string& leaf, int flags,
                                  const std::string& name) {
  constexpr int kReading = O_RDONLY | O_NOCTTY | O_CLOEXEC;
  int number = ::openat(at, leaf.c_str(), flags | kReading | O_NONBLOCK);
  if (number >= 0) return {number, name};
  if (errno != EWOULDBLOCK) fail_errno("open", name);
  // The open that waits goes through /proc, since the name may be a FIFO's by then.
  Descriptor pinned(::openat(at, leaf.c_str(), flags | O_PATH | O_CLOEXEC), name);
  struct stat facts {};
  if (pinned.number_ < 0 || ::fstat(pinned.number_, &facts) != 0) fail_errno("open", name);
  if (!S_ISREG(facts.st_mode)) return pinned;
  const std::string link = fmt::format("/proc/self/fd/{}", pinned.number_);
  do {
    number = ::open(link.c_str(), kReading);
  } while (number < 0 && errno == EINTR);
  if (number < 0) fail_errno("wait for the lease on", name);
  return {number, name};
}

Descriptor Descriptor::scratch(const std::string& folder) {
  // Not O_TMPFILE, which NFS and other cluster file systems lack.
  std::string path = folder + "/.restride-scratch-XXXXXX";
  const int number = ::mkostemp(path.data(), O_CLOEXEC);
  if (number < 0) fail_errno("create a scratch file in", folder);
  ::unlink(path.c_str());
  return {number, "a scratch file in " + folder};
}

void Descriptor::read_at(std::int64_t offset, std::span<std::byte> bytes) const {
  bool blocks = false;
  while (!bytes.empty()) {
    const ssize_t count = ::pread(number_, bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    // With O_NONBLOCK, some file systems refuse to wait for data that has gone to tape.
    if (count < 0 && errno == EAGAIN && !std::exchange(blocks, true) &&
        ::fcntl(number_, F_SETFL, 0) == 0) {
      continue;
    }
    if (count < 0) fail_errno("read", name_);
    if (count == 0) fail(ErrorCode::kBadData, "{} is truncated: it has no byte {}", name_, offset);
    offset += count;
    bytes = bytes.subspan(static_cast<std::size_t>(count));
  }
}

void Descriptor::write_at(std::int64_t offset, std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::pwrite(number_, bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_errno("write", name_);
    offset += count;
    bytes = bytes.subspan(static_cast<std::size_t>(count));
  }
}

}  // namespace restride
