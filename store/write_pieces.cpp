#include "store/write_pieces.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

namespace restride {
namespace {

/// Mapped pages count as the process's memory, so a thread holds no more than this.
constexpr std::int64_t kHeldBytes = 2 << 20;
constexpr std::int64_t kWindowBytes = 256 << 20;
constexpr std::int64_t kWorthMapping = 256 << 10;

/// What is left to write.
struct Runs {
  std::span<iovec> left;
  std::int64_t offset = 0;
  std::int64_t end = 0;

  /// Goes on by `bytes`, and copies them to `target` if there is one.
  void consume(std::int64_t bytes, std::byte* target = nullptr) {
    offset += bytes;
    while (bytes > 0) {
      iovec& run = left.front();
      const std::size_t taken = std::min<std::size_t>(bytes, run.iov_len);
      if (target != nullptr)
        target = static_cast<std::byte*>(::mempcpy(target, run.iov_base, taken));
      run = {static_cast<std::byte*>(run.iov_base) + taken, run.iov_len - taken};
      bytes -= static_cast<std::int64_t>(taken);
      if (run.iov_len == 0) left = left.subspan(1);
    }
  }
};

bool is_on_tmpfs(const Descriptor& file) {
  struct statfs facts {};
  return ::fstatfs(file.number(), &facts) == 0 && facts.f_type == TMPFS_MAGIC;
}

/// The mapping of one window of a file, or null. Threads that write at the same time share it,
/// since making or ending a mapping waits for all that are taking pages.
std::shared_ptr<std::byte> window_of(const Descriptor& file, std::int64_t window) {
  static std::mutex mutex;
  // An entry lasts only during a write, so its number still means that file.
  static std::map<std::pair<int, std::int64_t>, std::weak_ptr<std::byte>> in_use;
  const std::lock_guard lock(mutex);
  std::erase_if(in_use, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<std::byte>& known = in_use[{file.number(), window}];
  if (auto shared = known.lock()) return shared;
  void* pages = ::mmap(nullptr, kWindowBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.number(),
                       window * kWindowBytes);
  if (pages == MAP_FAILED) return nullptr;
  std::shared_ptr<std::byte> made(static_cast<std::byte*>(pages),
                                  [](std::byte* start) { ::munmap(start, kWindowBytes); });
  known = made;
  return made;
}

/// A write holds the file's lock while it allocates and fills pages, and a mapping does not. That
/// is faster on a tmpfs, and slower on a disk. It stops at the first failure, such as a lack of
/// room.
void write_by_mapping(const Descriptor& file, Runs& runs) {
  // Unlike ftruncate, this cannot shorten a file that another thread has made longer.
  if (::fallocate(file.number(), 0, runs.end - 1, 1) != 0) return;
  // MADV_POPULATE_WRITE. Linux before 5.14 lacks the name, and refuses the number.
  constexpr int kPopulateWrite = 23;
  const std::int64_t page = ::getpagesize();
  std::shared_ptr<std::byte> window;
  for (bool has_pages = true; has_pages && runs.offset < runs.end;) {
    const std::int64_t within = runs.offset % kWindowBytes;
    if (!window || within == 0) window = window_of(file, runs.offset / kWindowBytes);
    if (!window) return;
    const std::int64_t skipped = within % page;
    const std::int64_t bytes = std::min(kHeldBytes - within % kHeldBytes, runs.end - runs.offset);
    std::byte* const pages = window.get() + within - skipped;
    // A page that failed on first touch would be a signal.
    has_pages = ::madvise(pages, skipped + bytes, kPopulateWrite) == 0;
    if (has_pages) runs.consume(bytes, pages + skipped);
    // The file keeps them, even one that another thread is still filling.
    ::madvise(pages, skipped + bytes, MADV_DONTNEED);
  }
}

}  // namespace

void write_pieces(const Descriptor& file, std::int64_t offset,
                  std::span<const std::span<const std::byte>> pieces) {
  std::vector<iovec> joined;
  const std::byte* joined_end = nullptr;
  Runs runs{.offset = offset, .end = offset};
  for (const std::span<const std::byte> piece : pieces) {
    if (piece.empty()) continue;
    if (piece.data() != joined_end) joined.push_back({const_cast<std::byte*>(piece.data()), 0});
    joined.back().iov_len += piece.size();
    joined_end = piece.data() + piece.size();
    runs.end += std::ssize(piece);
  }
  runs.left = joined;
  if (runs.end - offset >= kWorthMapping && is_on_tmpfs(file)) write_by_mapping(file, runs);
  while (runs.left.size() > 1) {
    const int count = static_cast<int>(std::min<std::size_t>(runs.left.size(), IOV_MAX));
    const ssize_t written = ::pwritev(file.number(), runs.left.data(), count, runs.offset);
    if (written <= 0) break;
    runs.consume(written);
  }
  // These also report any error.
  for (const auto& [start, size] : runs.left) {
    file.write_at(runs.offset, {static_cast<const std::byte*>(start), size});
    runs.offset += static_cast<std::int64_t>(size);
  }
}

}  // namespace restride
