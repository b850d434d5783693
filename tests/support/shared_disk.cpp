// With LD_PRELOAD, gives a local disk the habits of others. SHARED_DISK holds any of these words:
//
//   no_locks    flock grants everything
//   nfs         the file system says that it is NFS, and renames take no flags
//   other_node  the host has another name
//   smb         a locked file cannot be written through another descriptor
//   inodes      a file has a new inode number whenever it is examined
//   full, quota writes to an output fail
//   pause       the process stops at its third write
//   grow        a .tif file gains a byte whenever it is read
//   trace       each file that is opened is named on standard error

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <random>
#include <string>

namespace {

bool has(const char* habit) {
  static const char* const habits = std::getenv("SHARED_DISK");
  return habits != nullptr && std::strstr(habits, habit) != nullptr;
}

std::string path_of(int file) {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(file), ignored);
}

int failing(int number) {
  errno = number;
  return -1;
}

int renumbered(int result, struct stat* facts) {
  if (result == 0 && has("inodes") && S_ISREG(facts->st_mode)) {
    facts->st_ino = std::random_device()();
  }
  return result;
}

std::atomic<int> locked_file = -1;

}  // namespace

#define REAL(name) reinterpret_cast<decltype(&(name))>(::dlsym(RTLD_NEXT, #name))

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

int flock(int file, int operation) noexcept {
  locked_file = file;
  return has("no_locks") ? 0 : REAL(flock)(file, operation);
}

int fstatfs(int file, struct statfs* facts) noexcept {
  const int result = REAL(fstatfs)(file, facts);
  if (has("nfs")) facts->f_type = NFS_SUPER_MAGIC;
  return result;
}

int renameat2(int from_at, const char* from, int to_at, const char* to, unsigned flags) noexcept {
  if (has("nfs") && flags != 0) return failing(EINVAL);
  return REAL(renameat2)(from_at, from, to_at, to, flags);
}

int gethostname(char* name, size_t size) noexcept {
  const int result = REAL(gethostname)(name, size);
  if (has("other_node")) name[0] = name[0] == 'x' ? 'y' : 'x';
  return result;
}

int stat(const char* path, struct stat* facts) noexcept {
  const int result = REAL(stat)(path, facts);
  return std::string_view(path).starts_with("/proc/") ? result : renumbered(result, facts);
}

int fstat(int file, struct stat* facts) noexcept {
  return renumbered(REAL(fstat)(file, facts), facts);
}

int fstatat(int at, const char* path, struct stat* facts, int flags) noexcept {
  return renumbered(REAL(fstatat)(at, path, facts, flags), facts);
}

ssize_t pwrite(int file, const void* from, size_t size, off_t offset) {
  static std::atomic<int> writes = 0;
  if (has("pause") && ++writes == 3) std::raise(SIGSTOP);
  if (has("smb") && file != locked_file && path_of(file) == path_of(locked_file)) {
    return failing(EACCES);
  }
  if (has("full") || has("quota")) return failing(has("full") ? ENOSPC : EDQUOT);
  return REAL(pwrite)(file, from, size, offset);
}

ssize_t pwrite64(int file, const void* from, size_t size, off_t offset) {
  return pwrite(file, from, size, offset);
}

ssize_t pread(int file, void* to, size_t size, off_t offset) {
  if (has("grow") && path_of(file).ends_with(".tif")) {
    const int appending = ::open(path_of(file).c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
    if (::write(appending, "", 1) != 1) std::abort();
    ::close(appending);
  }
  return REAL(pread)(file, to, size, offset);
}

int openat(int at, const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = (flags & O_CREAT) != 0 ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  if (has("trace")) std::fprintf(stderr, "opened %s\n", path);
  return REAL(openat)(at, path, flags, mode);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility pop
