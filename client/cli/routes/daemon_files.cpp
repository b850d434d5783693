#include "client/cli/routes/daemon_files.h"

#include <filesystem>

#include "base/fail.h"

namespace restride::cli {
namespace {

FileStatus status_from(const Entry& entry) {
  FileStatus::Kind kind = FileStatus::Kind::kOther;
  if (entry.kind == Entry::Kind::kMissing) kind = FileStatus::Kind::kMissing;
  if (entry.kind == Entry::Kind::kFile) kind = FileStatus::Kind::kFile;
  if (entry.kind == Entry::Kind::kFolder) kind = FileStatus::Kind::kFolder;
  return {kind, entry.size, entry.modified_ns, entry.inode};
}

}  // namespace

FileStatus DaemonFiles::status(const std::string& path) const {
  // For a long sequence, one listing is far quicker than a call for each file.
  constexpr int kQuestionsBeforeListing = 16;
  const std::string folder = std::filesystem::path(path).parent_path();
  std::unique_lock lock(mutex_);
  if (const auto found = listed_.find(path); found != listed_.end()) return found->second;
  const bool is_busy = ++questions_by_folder_[folder] == kQuestionsBeforeListing;
  lock.unlock();
  const FileStatus status = status_from(client_.status(path));
  if (is_busy && status.kind == FileStatus::Kind::kFile) list(folder);
  return status;
}

std::shared_ptr<const File> DaemonFiles::open(const std::string& path) const {
  fail(ErrorCode::kPermissionDenied, "only the daemon can open {}", path);
}

std::vector<std::string> DaemonFiles::list(const std::string& folder) const {
  const std::vector<Entry> entries = client_.list(folder.empty() ? "." : folder);
  std::vector<std::string> names;
  names.reserve(entries.size());
  const std::scoped_lock lock(mutex_);
  for (const Entry& entry : entries) {
    listed_[std::filesystem::path(folder) / entry.name] = status_from(entry);
    names.push_back(entry.name);
  }
  return names;
}

}  // namespace restride::cli
