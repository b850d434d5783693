// With LD_PRELOAD, makes a local disk answer as a network file system does: each open, stat and
// positioned read waits a millisecond. With SLOW_CALLS_SPARE_READS set, reads do not.

#include <dlfcn.h>
#include <sys/types.h>

#include <cerrno>
#include <cstdlib>
#include <ctime>

namespace {

void wait_for_server() {
  const int error = errno;
  const timespec delay{0, 1'000'000};
  ::nanosleep(&delay, nullptr);
  errno = error;
}

bool delays_reads() {
  static const bool spared = std::getenv("SLOW_CALLS_SPARE_READS") != nullptr;
  return !spared;
}

}  // namespace

// On x86-64, the mode that `open` takes as a variadic argument is passed as a fixed one is.
#define SLOW_CALL(when, Result, name, parameters, arguments)                                 \
  extern "C" [[gnu::visibility("default")]] Result name parameters {                         \
    static const auto real = reinterpret_cast<decltype(&(name))>(::dlsym(RTLD_NEXT, #name)); \
    if (when) wait_for_server();                                                             \
    return real arguments;                                                                   \
  }
#define SLOW_PAIR(when, Result, name, parameters, arguments) \
  SLOW_CALL(when, Result, name, parameters, arguments)       \
  SLOW_CALL(when, Result, name##64, parameters, arguments)

SLOW_PAIR(true, int, open, (const char* path, int flags, mode_t mode), (path, flags, mode))
SLOW_PAIR(true, int, openat, (int at, const char* path, int flags, mode_t mode),
          (at, path, flags, mode))
SLOW_PAIR(true, int, stat, (const char* path, void* facts), (path, facts))
SLOW_PAIR(true, int, lstat, (const char* path, void* facts), (path, facts))
SLOW_PAIR(true, int, fstat, (int file, void* facts), (file, facts))
SLOW_PAIR(true, int, fstatat, (int at, const char* path, void* facts, int flags),
          (at, path, facts, flags))
SLOW_CALL(true, int, statx, (int at, const char* path, int flags, unsigned mask, void* facts),
          (at, path, flags, mask, facts))
SLOW_PAIR(delays_reads(), ssize_t, pread, (int file, void* to, size_t size, off_t offset),
          (file, to, size, offset))
