#include "store/part_claim.h"

#include <fcntl.h>
#include <libdeflate.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <climits>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <random>
#include <set>

#include "base/fail.h"
#include "base/literal.h"
#include "store/paths.h"

namespace restride {
namespace {

namespace fs = std::filesystem;

constexpr const char* kNewSuffix = ".new";
constexpr const char* kDisplacedSuffix = ".old";
constexpr const char* kDiscardedSuffix = ".gone";

/// How an OWNER starts: "HOST_BOOT_" for this kernel, then "NAMESPACE_" for the processes whose ids
/// mean the same as here. The process id and a random number follow.
struct OwnerPrefixes {
  std::string kernel;
  std::string processes;
};

std::string random_word() {
  thread_local std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

const OwnerPrefixes& own_prefixes() {
  static const OwnerPrefixes prefixes = [] {
    std::array<char, HOST_NAME_MAX + 1> name{};
    ::gethostname(name.data(), HOST_NAME_MAX);
    std::string host = name.data();
    std::ranges::replace_if(
        host, [](unsigned char each) { return std::isalnum(each) == 0; }, '-');
    std::string boot;
    struct stat pids {};
    if (!(std::ifstream("/proc/sys/kernel/random/boot_id") >> boot) ||
        ::stat("/proc/self/ns/pid", &pids) != 0) {
      boot = random_word();
    }
    const std::string kernel = fmt::format("{}_{:.13}_", host, boot);
    return OwnerPrefixes{kernel, fmt::format("{}{:x}_", kernel, pids.st_ino)};
  }();
  return prefixes;
}

/// The second is for when the first is taken by a file: the part of release 0.1.0, whose writer
/// publishes whatever has that name.
std::array<std::string, 2> part_folders(const std::string& destination) {
  constexpr std::size_t kLongestKeptName = 200;
  std::string name(base_name(destination));
  if (name.size() > kLongestKeptName) {
    name = fmt::format("{:08x}", libdeflate_crc32(0, name.data(), name.size()));
  }
  const std::string first = fmt::format("{}.{}.restride-part", folder_prefix(destination), name);
  return {first, first + "2"};
}

/// Renames it first, so that nobody can publish or restore it half removed.
void discard(const std::string& path, const std::string& discarded) {
  if (::unlink(path.c_str()) == 0 || errno == ENOENT) return;
  std::error_code ignored;
  fs::remove_all(::rename(path.c_str(), discarded.c_str()) == 0 ? discarded : path, ignored);
}

void remove_parts(const std::string& owner_path, const std::string& destination) {
  const std::string displaced = owner_path + kDisplacedSuffix;
  std::error_code ignored;
  if (fs::exists(displaced, ignored)) {
    if (!fs::exists(destination, ignored)) fs::rename(displaced, destination, ignored);
    discard(displaced, owner_path + kDiscardedSuffix);
  }
  discard(owner_path + kNewSuffix, owner_path + kDiscardedSuffix);
  ::unlink(owner_path.c_str());
}

Descriptor open_lock(const std::string& path) {
  return {::open(path.c_str(), O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC), path};
}

/// CIFS reports a lock held on another node as EACCES.
bool is_locked_by_another(const Descriptor& file) {
  return ::flock(file.number(), LOCK_EX | LOCK_NB) != 0 &&
         (errno == EWOULDBLOCK || errno == EACCES);
}

bool is_on_own_disk(const Descriptor& file) {
  constexpr std::uint32_t kZfs = 0x2fc12fc1;
  constexpr std::uint32_t kExFat = 0x2011bab0;
  constexpr std::array<std::uint32_t, 9> kLocal{
      EXT4_SUPER_MAGIC,  XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
      F2FS_SUPER_MAGIC,  TMPFS_MAGIC,     OVERLAYFS_SUPER_MAGIC,
      MSDOS_SUPER_MAGIC, kExFat,          kZfs};
  struct statfs facts {};
  return ::fstatfs(file.number(), &facts) == 0 &&
         std::ranges::count(kLocal, static_cast<std::uint32_t>(facts.f_type)) > 0;
}

/// Whether the writer's lock would have kept us from taking `lock`.
bool lock_shows_death(const Descriptor& lock, std::string_view owner) {
  if (!owner.starts_with(own_prefixes().kernel) && !is_on_own_disk(lock)) return false;
  // Some mounts grant every lock, or none.
  return is_locked_by_another(open_lock(lock.name()));
}

bool process_has_ended(std::string_view owner) {
  if (!owner.starts_with(own_prefixes().processes)) return false;
  owner.remove_prefix(own_prefixes().processes.size());
  const std::int64_t process = to_integer(take_until(owner, '_')).value_or(0);
  return process > 0 && ::kill(static_cast<pid_t>(process), 0) != 0 && errno == ESRCH;
}

/// The only sign that a writer on another node is dead.
bool is_untouched_for_a_week(const std::string& owner_path) {
  const auto long_ago = fs::file_time_type::clock::now() - std::chrono::weeks(1);
  const auto is_recent = [&](const fs::path& path) {
    std::error_code absent;
    return fs::last_write_time(path, absent) > long_ago;
  };
  if (is_recent(owner_path) || is_recent(owner_path + kNewSuffix)) return false;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(owner_path + kNewSuffix, error), end;
       !error && entry != end; entry.increment(error)) {
    if (is_recent(entry->path())) return false;
  }
  return true;
}

bool still_has_its_name(const Descriptor& file) {
  struct stat held {};
  struct stat named {};
  return ::fstat(file.number(), &held) == 0 && ::lstat(file.name().c_str(), &named) == 0 &&
         held.st_ino == named.st_ino;
}

/// Returns whether the writer is known to be alive. `owner` is empty for release 0.1.0.
bool clear_if_dead(const std::string& owner_path, std::string_view owner,
                   const std::string& destination) {
  const Descriptor lock = open_lock(owner_path);
  if (lock.number() >= 0 && is_locked_by_another(lock)) return true;
  // Such writers take turns at one name.
  if (owner.empty() && !still_has_its_name(lock)) return false;
  if (lock_shows_death(lock, owner) || process_has_ended(owner) ||
      is_untouched_for_a_week(owner_path)) {
    std::error_code ignored;
    fs::remove_all(owner_path + kDiscardedSuffix, ignored);
    remove_parts(owner_path, destination);
  }
  return false;
}

/// The same for every writer in a part folder.
bool clear_dead_writers(const std::string& folder, const std::string& destination) {
  struct stat facts {};
  if (::lstat(folder.c_str(), &facts) != 0) return false;
  if (!S_ISDIR(facts.st_mode)) return clear_if_dead(folder, "", destination);
  std::set<std::string> owners;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    // NFS keeps a removed file that is still open under a hidden name.
    const std::string owner = entry->path().stem();
    if (!owner.starts_with('.')) owners.insert(owner);
  }
  bool is_in_use = false;
  for (const std::string& owner : owners) {
    is_in_use |= clear_if_dead(fmt::format("{}/{}", folder, owner), owner, destination);
  }
  ::rmdir(folder.c_str());
  return is_in_use;
}

}  // namespace

PartClaim::PartClaim(std::string destination, const std::string& name)
    : destination_(std::move(destination)) {
  const auto refuse = [&](const std::string& part) {
    fail(ErrorCode::kAlreadyExists, "another process is writing {}, as {}", name, part);
  };
  const std::array<std::string, 2> folders = part_folders(destination_);
  for (const std::string& folder : folders) {
    if (clear_dead_writers(folder, destination_)) refuse(folder);
  }
  const std::string owner =
      fmt::format("{}{}_{}", own_prefixes().processes, ::getpid(), random_word());
  // Whoever finds the folder empty may remove it between the two steps.
  constexpr int kAttempts = 8;
  folder_ = folders[0];
  for (int attempt = 1; lock_.number() < 0; ++attempt) {
    if (::mkdir(folder_.c_str(), 0777) != 0 && errno != EEXIST) fail_errno("create", name);
    owner_path_ = fmt::format("{}/{}", folder_, owner);
    const int number = ::open(owner_path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    const int error = errno;
    if (number >= 0) {
      lock_ = Descriptor(number, owner_path_);
    } else if (attempt == kAttempts || (error != ENOENT && error != ESTALE && error != ENOTDIR)) {
      ::rmdir(folder_.c_str());
      errno = error;
      fail_errno("create", name);
    } else if (error == ENOTDIR) {
      folder_ = folders[1];
    }
  }
  if (::flock(lock_.number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) refuse(folder_);
}

PartClaim::~PartClaim() {
  remove_parts(owner_path_, destination_);
  lock_ = {};
  ::rmdir(folder_.c_str());
}

std::string PartClaim::new_path() const { return owner_path_ + kNewSuffix; }

std::string PartClaim::displaced_path() const { return owner_path_ + kDisplacedSuffix; }

void PartClaim::clear_leftovers(const std::string& destination) {
  for (const std::string& folder : part_folders(destination)) {
    clear_dead_writers(folder, destination);
  }
}

}  // namespace restride
