#include "store/staged_output.h"

#include <fcntl.h>
#include <libdeflate.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "base/fail.h"

namespace restride {
namespace {

namespace fs = std::filesystem;

/// Beside the locked file: a folder being built, and the one it replaces.
constexpr const char* kNewFolderSuffix = ".new";
constexpr const char* kOldFolderSuffix = ".old";

/// Like `cp`, an output that is a symbolic link is written where it points.
std::string destination_of(std::string path) {
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  std::error_code error;
  if (!fs::is_symlink(path, error)) return path;
  const fs::path target = fs::canonical(path, error);
  return error ? path : target.string();
}

std::string folder_of(const std::string& path) {
  const fs::path folder = fs::path(path).parent_path();
  return folder.empty() ? "." : folder.string();
}

std::string part_path(const std::string& destination) {
  constexpr std::size_t kLongestKeptName = 200;
  std::string name = fs::path(destination).filename().string();
  if (name.size() > kLongestKeptName) {
    name = fmt::format("{:08x}", libdeflate_crc32(0, name.data(), name.size()));
  }
  return fmt::format("{}/.{}.restride-part", folder_of(destination), name);
}

/// Whether this process now owns the file called `part`. A file system without locks grants it.
bool lock_part(const Descriptor& file, const std::string& part) {
  if (::flock(file.number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return false;
  struct stat held {};
  struct stat named {};
  return ::fstat(file.number(), &held) == 0 && ::lstat(part.c_str(), &named) == 0 &&
         held.st_ino == named.st_ino;
}

/// The caller holds the lock.
void remove_parts(const std::string& part, const std::string& destination) {
  std::error_code ignored;
  const std::string old_folder = part + kOldFolderSuffix;
  if (!fs::exists(destination, ignored)) fs::rename(old_folder, destination, ignored);
  fs::remove_all(old_folder, ignored);
  fs::remove_all(part + kNewFolderSuffix, ignored);
  ::unlink(part.c_str());
}

[[noreturn]] void fail_exists(const std::string& path) {
  fail(ErrorCode::kAlreadyExists, "{} already exists: use --overwrite to replace it", path);
}

void sync_path(const std::string& path) {
  const Descriptor opened = Descriptor::open(path, O_RDONLY);
  // Some network file systems have nothing to flush for a folder, and say so.
  if (::fsync(opened.number()) != 0 && errno != EINVAL) fail_errno("flush", path);
}

bool rename_with(const std::string& from, const std::string& to, unsigned flags) {
  return ::renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), flags) == 0;
}

}  // namespace

bool is_stream(const std::string& path) {
  std::error_code ignored;
  return path == kStandardOutput || fs::is_other(fs::status(path, ignored));
}

void refuse_existing(const WriteOptions& options) {
  std::error_code ignored;
  if (options.overwrite || !fs::exists(options.path, ignored) || is_stream(options.path)) return;
  StagedOutput::clear_leftovers(options.path);
  fail_exists(options.path);
}

Descriptor StagedOutput::scratch() const {
  return Descriptor::scratch(options_.spill_folder.empty() ? folder_of(destination_)
                                                           : options_.spill_folder);
}

void StagedOutput::clear_leftovers(const std::string& path) {
  const std::string destination = destination_of(path);
  const std::string part = part_path(destination);
  const Descriptor file(::open(part.c_str(), O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC), part);
  if (file.number() >= 0 && lock_part(file, part)) remove_parts(part, destination);
}

StagedOutput::StagedOutput(const WriteOptions& options, Kind kind)
    : options_(options),
      kind_(kind),
      destination_(destination_of(options.path)),
      part_(part_path(destination_)),
      part_folder_(part_ + kNewFolderSuffix) {
  const auto create = [&] {
    return ::open(part_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  };
  int number = create();
  if (number < 0 && errno == EEXIST) {
    clear_leftovers(destination_);
    number = create();
  }
  if (number < 0 && errno != EEXIST) fail_errno("create", options.path);
  file_ = Descriptor(number, options.path);
  if (number < 0 || !lock_part(file_, part_)) {
    fail(ErrorCode::kAlreadyExists, "another process is writing {}, as {}", options.path, part_);
  }
  try {
    check_destination();
    if (kind_ == Kind::kFolder && ::mkdir(part_folder_.c_str(), 0777) != 0) {
      fail_errno("create", part_folder_);
    }
  } catch (const std::exception&) {
    remove_parts(part_, destination_);
    throw;
  }
}

StagedOutput::~StagedOutput() {
  if (!committed_ || kind_ == Kind::kFolder) remove_parts(part_, destination_);
}

void StagedOutput::check_destination() const {
  struct stat old {};
  if (::lstat(destination_.c_str(), &old) != 0) {
    if (errno != ENOENT) fail_errno("create", options_.path);
    return;
  }
  if (S_ISDIR(old.st_mode) != (kind_ == Kind::kFolder)) {
    fail(ErrorCode::kAlreadyExists, "{} already exists and is {}a folder", options_.path,
         S_ISDIR(old.st_mode) ? "" : "not ");
  }
  if (!options_.overwrite) fail_exists(options_.path);
  // A mistyped name must not cost someone a folder of other things.
  const fs::path folder = destination_;
  if (kind_ == Kind::kFolder && !fs::is_empty(folder) && !fs::exists(folder / "zarr.json") &&
      !fs::exists(folder / ".zarray") && !fs::exists(folder / ".zgroup")) {
    fail(ErrorCode::kAlreadyExists, "{} is a folder but no Zarr store, so it is never replaced",
         options_.path);
  }
  // A private file stays private when it is replaced.
  if (S_ISREG(old.st_mode)) ::fchmod(file_.number(), (old.st_mode & 0777) | S_IRUSR | S_IWUSR);
}

void StagedOutput::reserve(std::int64_t bytes) const {
  // For less, the call costs more than it saves.
  constexpr std::int64_t kWorthReserving = 256 << 10;
  if (bytes < kWorthReserving || ::fallocate(file_.number(), 0, 0, bytes) == 0) return;
  if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG) fail_errno("write", options_.path);
}

void StagedOutput::flush() const {
  if (kind_ == Kind::kFile) {
    // NFS reports a full disk or quota only at a close, and the lock needs the file to stay open.
    const int result = options_.sync ? ::fsync(file_.number()) : ::close(::dup(file_.number()));
    if (result != 0) fail_errno("write", options_.path);
  } else if (options_.sync) {
    for (const auto& entry : fs::recursive_directory_iterator(part_folder_))
      sync_path(entry.path());
    sync_path(part_folder_);
  }
}

void StagedOutput::replace_folder() const {
  if (rename_with(part_folder_, destination_, RENAME_EXCHANGE)) return;
  // NFS cannot exchange. If the process dies between these two, the next run puts the old one back.
  if (!rename_with(destination_, part_ + kOldFolderSuffix, 0) && errno != ENOENT) {
    fail_errno("replace", options_.path);
  }
  if (!rename_with(part_folder_, destination_, 0)) fail_errno("replace", options_.path);
}

void StagedOutput::move_into_place() const {
  if (options_.overwrite && kind_ == Kind::kFolder) return replace_folder();
  if (rename_with(path(), destination_, options_.overwrite ? 0 : RENAME_NOREPLACE)) return;
  if (errno == EINVAL && !options_.overwrite) {
    // NFS lacks that flag. There a hard link refuses to replace a file, and a rename refuses to
    // replace a folder that holds anything.
    if (kind_ == Kind::kFile && ::link(part_.c_str(), destination_.c_str()) == 0) {
      ::unlink(part_.c_str());
      return;
    }
    check_destination();
    if (rename_with(path(), destination_, 0)) return;
  }
  if (errno == EEXIST || errno == ENOTEMPTY) fail_exists(options_.path);
  fail_errno("create", options_.path);
}

void StagedOutput::commit() {
  flush();
  if (kind_ == Kind::kFolder) check_destination();
  if (options_.before_commit) options_.before_commit(path());
  move_into_place();
  committed_ = true;
  if (options_.sync) sync_path(folder_of(destination_));
}

}  // namespace restride
