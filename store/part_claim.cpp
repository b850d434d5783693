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
#include <tuple>

#include "base/fail.h"
#include "base/literal.h"
#include "store/paths.h"

namespace restride {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLockSuffix = ".lock";
constexpr const char* kNewSuffix = ".new";
constexpr const char* kDisplacedSuffix = ".old";
constexpr const char* kDiscardedSuffix = ".gone";

/// How an OWNER starts: a digest for this kernel, then one for the processes whose ids mean the
/// same as here. The process id and a random number follow, all joined by '_'.
struct OwnerPrefixes {
  std::string kernel;
  std::string processes;
};

std::string random_word() {
  thread_local std::random_device random;
  return fmt::format("{:08x}", random());
}

std::string short_digest(std::string_view text) {
  return fmt::format("{:08x}", libdeflate_crc32(0, text.data(), text.size()));
}

const OwnerPrefixes& own_prefixes() {
  static const OwnerPrefixes prefixes = [] {
    std::array<char, HOST_NAME_MAX + 1> host{};
    ::gethostname(host.data(), HOST_NAME_MAX);
    std::string boot;
    std::error_code error;
    const std::string processes = fs::read_symlink("/proc/self/ns/pid", error);
    if (error || !(std::ifstream("/proc/sys/kernel/random/boot_id") >> boot)) boot = random_word();
    const std::string kernel = short_digest(host.data() + boot) + '_';
    return OwnerPrefixes{kernel, kernel + short_digest(boot + processes) + '_'};
  }();
  return prefixes;
}

/// What the paths of an output's parts start with. Release 0.1.0 builds at this very path, and
/// publishes whatever it then finds there, so nothing else may be put there.
std::string part_stem(const std::string& destination) {
  constexpr std::size_t kLongestKeptName = 200;
  const std::string_view name = base_name(destination);
  return fmt::format("{}.{}.restride-part", folder_prefix(destination),
                     name.size() > kLongestKeptName ? short_digest(name) : std::string(name));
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
}

Descriptor open_lock(const std::string& path) {
  constexpr int kFlags = O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
  int number = ::open(path.c_str(), O_RDWR | kFlags);
  // It may be another user's.
  if (number < 0 && errno == EACCES) number = ::open(path.c_str(), O_RDONLY | kFlags);
  return {number, path};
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

/// The caller holds `lock`. Returns whether the writer was dead.
bool clear_if_dead(const Descriptor& lock, const std::string& owner_path, std::string_view owner,
                   const std::string& destination) {
  if (!lock_shows_death(lock, owner) && !process_has_ended(owner) &&
      !is_untouched_for_a_week(owner_path)) {
    return false;
  }
  std::error_code ignored;
  fs::remove_all(owner_path + kDiscardedSuffix, ignored);
  remove_parts(owner_path, destination);
  return true;
}

/// Returns false if a writer of release 0.1.0, which locks its part, is known to be at work.
bool clear_released_part(const std::string& destination) {
  const Descriptor part = open_lock(part_stem(destination));
  if (part.number() < 0) return true;
  if (is_locked_by_another(part)) return false;
  if (still_has_its_name(part) && clear_if_dead(part, part.name(), "", destination)) {
    ::unlink(part.name().c_str());
  }
  return true;
}

/// The caller holds `lock`. Returns whether no part is left.
bool clear_dead_writers(const Descriptor& lock, const std::string& destination) {
  const std::string start = part_stem(destination) + '.';
  const std::string_view prefix = base_name(start);
  std::set<std::string> owners;
  std::error_code error;
  for (fs::directory_iterator entry(fmt::format("{}.", folder_prefix(start)), error), end;
       !error && entry != end; entry.increment(error)) {
    const std::string_view name = base_name(entry->path().native());
    if (!name.starts_with(prefix)) continue;
    const std::string_view rest = name.substr(prefix.size());
    const std::string_view owner = rest.substr(0, rest.find('.'));
    const std::string_view suffix = rest.substr(owner.size());
    if (suffix == kNewSuffix || suffix == kDisplacedSuffix || suffix == kDiscardedSuffix) {
      owners.emplace(owner);
    }
  }
  bool is_clear = !error;
  for (const std::string& owner : owners) {
    is_clear &= clear_if_dead(lock, start + owner, owner, destination);
  }
  return is_clear;
}

}  // namespace

PartClaim::PartClaim(std::string destination, const std::string& name)
    : destination_(std::move(destination)) {
  const std::string stem = part_stem(destination_);
  const std::string lock_path = stem + kLockSuffix;
  const auto refuse = [&] {
    fail(ErrorCode::kAlreadyExists, "another process is writing {}, as {}*", name, stem);
  };
  if (!clear_released_part(destination_)) refuse();
  // The last holder removes the file, perhaps just as it is being opened.
  constexpr int kAttempts = 8;
  for (int attempt = 0;; ++attempt) {
    if (attempt == kAttempts) refuse();
    const int number = ::open(lock_path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (number < 0 && errno != EEXIST) fail_errno("create", name);
    lock_ = number >= 0 ? Descriptor(number, lock_path) : open_lock(lock_path);
    if (lock_.number() < 0) continue;
    if (is_locked_by_another(lock_)) refuse();
    struct stat facts {};
    if (::fstat(lock_.number(), &facts) != 0 || facts.st_nlink == 0) continue;
    if (number >= 0) break;
    // Without the mark, a part of ours that a kill leaves may be overlooked, and that is all.
    std::ignore = ::ftruncate(lock_.number(), 1);
    clear_dead_writers(lock_, destination_);
    break;
  }
  owner_path_ =
      fmt::format("{}.{}{}_{}", stem, own_prefixes().processes, ::getpid(), random_word());
}

PartClaim::~PartClaim() {
  remove_parts(owner_path_, destination_);
  struct stat facts {};
  const bool is_alone = ::fstat(lock_.number(), &facts) == 0 && facts.st_size == 0;
  if (is_alone || clear_dead_writers(lock_, destination_)) ::unlink(lock_.name().c_str());
}

std::string PartClaim::new_path() const { return owner_path_ + kNewSuffix; }

std::string PartClaim::displaced_path() const { return owner_path_ + kDisplacedSuffix; }

void PartClaim::clear_leftovers(const std::string& destination) {
  clear_released_part(destination);
  const Descriptor lock = open_lock(part_stem(destination) + kLockSuffix);
  if (lock.number() >= 0 && !is_locked_by_another(lock) && clear_dead_writers(lock, destination)) {
    ::unlink(lock.name().c_str());
  }
}

}  // namespace restride
