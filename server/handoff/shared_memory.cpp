#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "base/descriptor.h"
#include "base/fail.h"
#include "server/handoff/lent_memory.h"

namespace restride {
namespace {

class SharedMemory final : public LentMemory {
 public:
  explicit SharedMemory(std::int64_t bytes)
      : file_(::memfd_create("restride-result", MFD_CLOEXEC | MFD_ALLOW_SEALING), "shared memory") {
    descriptor = file_.number();
    // A client that could shrink it would end the daemon with SIGBUS.
    if (descriptor < 0 || ::ftruncate(descriptor, bytes) != 0 ||
        ::fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
      fail_errno("create", file_.name());
    }
    void* mapping = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (mapping == MAP_FAILED) fail_errno("map", file_.name());
    ::madvise(mapping, bytes, MADV_HUGEPAGE);
    data = static_cast<std::byte*>(mapping);
    size = bytes;
  }

  ~SharedMemory() override {
    pinning_.reset();
    ::munmap(data, size);
  }

  void pin(Backend& gpu) {
    try {
      pinning_ = gpu.pin({data, static_cast<std::size_t>(size)});
    } catch (const Error& error) {
      // Pageable memory is slower, but it serves.
      if (error.code() == ErrorCode::kDeviceFault) throw;
    }
    if (pinning_) placement.kind = Placement::Kind::kPinnedHost;
  }

  void write(std::int64_t offset, std::span<const std::byte> bytes) override {
    std::memcpy(data + offset, bytes.data(), bytes.size());
  }

 private:
  Descriptor file_;
  std::shared_ptr<void> pinning_;
};

}  // namespace

std::unique_ptr<LentMemory> allocate_shared_memory(std::int64_t size, Backend* gpu) {
  auto memory = std::make_unique<SharedMemory>(size);
  if (gpu != nullptr) memory->pin(*gpu);
  return memory;
}

}  // namespace restride
