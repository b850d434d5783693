#include "server/inputs/roots.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <filesystem>
#include <optional>

#include "base/fail.h"
#include "store/remote/remote_store.h"

namespace restride {

struct RootFolders {
  struct Root {
    std::vector<std::string> real_path;
    /// As the administrator wrote it, which may lead through links.
    std::vector<std::string> given_path;
    Descriptor folder;
  };

  std::vector<Root> roots;
  /// Empty for the daemon's own.
  std::string user;
};

namespace {

using Names = std::vector<std::string>;
using Root = RootFolders::Root;

/// The components of a path, without "" and ".".
Names split_path(std::string_view path) {
  Names names;
  while (!path.empty()) {
    const std::string_view name = path.substr(0, path.find('/'));
    if (!name.empty() && name != ".") names.emplace_back(name);
    path.remove_prefix(std::min(path.size(), name.size() + 1));
  }
  return names;
}

std::string joined_path(const Names& names) { return fmt::format("/{}", fmt::join(names, "/")); }

/// Resolves one path a name at a time. The kernel is only ever given one name below a descriptor
/// that is inside a root, and is never asked to follow a link or "..", so no race can lead it out.
/// Outside the roots the walk is on names alone, and learns nothing about what is there.
class Walk {
 public:
  Walk(const RootFolders& folders, const std::string& path)
      : roots_(folders.roots), user_(folders.user), path_(path) {
    if (roots_.empty() && !user_.empty()) {
      fail(ErrorCode::kPermissionDenied,
           "cannot read {}: {} has no root on the daemon's disks, so upload the file", path, user_);
    }
    if (roots_.empty()) {
      fail(ErrorCode::kPermissionDenied,
           "cannot read {}: the daemon was started with no --root on its disks, so upload the file",
           path);
    }
    if (path.size() > PATH_MAX || path.find('\0') != std::string::npos) {
      fail(ErrorCode::kInvalidRequest, "a path must have at most {} bytes and no NUL", PATH_MAX);
    }
    enter(roots_.front());
    follow(path);
    error_ = path.empty() ? ENOENT : 0;
    while (error_ == 0 && !ahead_.empty()) error_ = step();
    if (error_ == 0 && root_ == nullptr) refuse();
    if (error_ == 0 && leaf_ == "." && ::fstat(folder(), &facts_) != 0) error_ = errno;
  }

  bool is_missing() const { return error_ == ENOENT || error_ == ENOTDIR; }

  bool has_followed_link() const { return links_ > 0; }

  /// Whether a name is missing that the path itself has, and not one that a link gave.
  bool is_absent() const { return error_ == ENOENT && ahead_.size() < own_names_; }
  bool has_broken_link() const { return error_ == ENOENT && !is_absent(); }

  const struct stat& facts() const {
    errno = error_;
    if (error_ != 0) fail_errno("open", path_);
    return facts_;
  }

  /// Only for a path that has `facts`.
  int open(int flags) const {
    const int number = ::openat(folder(), leaf_.c_str(), flags | O_NOFOLLOW | O_CLOEXEC);
    if (number < 0) fail_errno("open", path_);
    return number;
  }

  /// Only for a path that has `facts`. It has no links.
  std::string real_path() const { return joined_path(here_) + '/' + leaf_; }

  Descriptor open_input() const {
    // Merely opening a device can have effects.
    if (!S_ISREG(facts().st_mode)) return {open(O_PATH), path_};
    return Descriptor::open_input(folder(), leaf_, O_NOFOLLOW, path_);
  }

 private:
  [[noreturn]] void refuse() const {
    fail(ErrorCode::kPermissionDenied, "{} is outside the daemon's roots{}{}", path_,
         user_.empty() ? "" : " for ", user_);
  }

  int folder() const { return (below_root_.empty() ? root_->folder : below_root_.back()).number(); }

  void enter(const Root& root) {
    root_ = &root;
    here_ = root.real_path;
    below_root_.clear();
  }

  /// Walks to `here_` again from the top, since another root may hold it.
  void restart() {
    ahead_.insert(ahead_.end(), here_.rbegin(), here_.rend());
    here_.clear();
    below_root_.clear();
    root_ = nullptr;
    enter_if_root();
  }

  void enter_if_root() {
    for (const Root& root : roots_) {
      if (here_ == root.real_path || here_ == root.given_path) return enter(root);
    }
  }

  void follow(std::string_view path) {
    const Names names = split_path(path);
    ahead_.insert(ahead_.end(), names.rbegin(), names.rend());
    if (!path.starts_with('/')) return;
    here_.clear();
    restart();
  }

  /// Returns an errno, or 0.
  int step() {
    const std::string name = std::move(ahead_.back());
    ahead_.pop_back();
    if (name == "..") {
      if (!here_.empty()) here_.pop_back();
      below_root_.empty() ? restart() : below_root_.pop_back();
      return 0;
    }
    if (root_ == nullptr) {
      here_.push_back(name);
      enter_if_root();
      return 0;
    }
    if (!ahead_.empty()) {
      // It fails for a link too, which is then examined.
      const int error = descend(name);
      if (error != ENOTDIR && error != ELOOP) return error;
    }
    if (::fstatat(folder(), name.c_str(), &facts_, AT_SYMLINK_NOFOLLOW) != 0) return errno;
    if (S_ISLNK(facts_.st_mode)) return follow_link(name);
    if (!ahead_.empty()) return ENOTDIR;
    leaf_ = name;
    return 0;
  }

  int descend(const std::string& name) {
    const int next =
        ::openat(folder(), name.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (next < 0) return errno;
    below_root_.emplace_back(next, std::string());
    here_.push_back(name);
    return 0;
  }

  int follow_link(const std::string& name) {
    constexpr int kMaxLinks = 40;
    if (++links_ > kMaxLinks) return ELOOP;
    if (struct statfs system{}; (name == "self" || name == "thread-self") &&
                                ::fstatfs(folder(), &system) == 0 &&
                                system.f_type == PROC_SUPER_MAGIC) {
      fail(ErrorCode::kPermissionDenied,
           "{} leads through /proc/{}, which is the daemon and not its client: give the file's own "
           "path",
           path_, name);
    }
    std::array<char, PATH_MAX> target{};
    const ssize_t length = ::readlinkat(folder(), name.c_str(), target.data(), target.size());
    if (length < 0) return errno;
    own_names_ = std::min(own_names_, ahead_.size());
    follow({target.data(), static_cast<std::size_t>(length)});
    return 0;
  }

  const std::vector<Root>& roots_;
  const std::string& user_;
  const std::string& path_;
  /// The names still to walk, last first.
  Names ahead_;
  /// At most this many of them, the last to be walked, do not come from a link.
  std::size_t own_names_ = SIZE_MAX;
  Names here_;
  /// Null while `here_` is outside every root.
  const Root* root_ = nullptr;
  std::vector<Descriptor> below_root_;
  std::string leaf_ = ".";
  struct stat facts_ {};
  int links_ = 0;
  int error_ = 0;
};

/// Negative where a walk must decide, as for a link, which may be /proc/self.
int open_without_links(const std::string& path) {
  // openat2 and its RESOLVE_NO_SYMLINKS. Linux before 5.6 lacks the names, and refuses the number.
  constexpr long kOpenat2 = 437;
  const struct {
    std::uint64_t flags = O_RDONLY | O_NOCTTY | O_CLOEXEC | O_NONBLOCK;
    std::uint64_t mode = 0;
    std::uint64_t resolve = 4;
  } how;
  return static_cast<int>(::syscall(kOpenat2, AT_FDCWD, path.c_str(), &how, sizeof how));
}

class RootedStore final : public Store {
 public:
  explicit RootedStore(std::shared_ptr<const RootFolders> folders)
      : folders_(std::move(folders)),
        is_unconfined_(std::ranges::any_of(
            folders_->roots, [](const Root& root) { return root.real_path.empty(); })) {}

  FileStatus status(const std::string& path) const override {
    if (const auto facts = plain_file(path)) return to_status(*facts);
    const Walk walk(*folders_, path);
    return walk.is_missing() ? FileStatus() : to_status(walk.facts());
  }

  std::shared_ptr<const File> open(const std::string& path) const override {
    if (const int number = plain_file(path) ? open_without_links(path) : -1; number >= 0) {
      return file_from({number, path});
    }
    return file_from(Walk(*folders_, path).open_input());
  }

  std::shared_ptr<const File> find(const std::string& path, std::int64_t) const override {
    const Walk walk(*folders_, path);
    if (walk.has_broken_link()) fail_for_broken_link(path);
    return walk.is_absent() ? nullptr : file_from(walk.open_input());
  }

  std::vector<std::string> list(const std::string& folder) const override {
    return names_of(entries(folder));
  }

  std::vector<FolderEntry> entries(const std::string& folder) const override {
    const Walk walk(*folders_, folder);
    walk.facts();
    return read_entries(walk.open(O_RDONLY | O_DIRECTORY), folder);
  }

  int concurrency() const override { return kMountedConcurrency; }

 private:
  /// With "/" as a root no path leads outside, so a regular file needs no walk, whose descriptors
  /// many threads would contend for.
  std::optional<struct stat> plain_file(const std::string& path) const {
    struct stat facts {};
    if (!is_unconfined_ || !path.starts_with('/') || path.find('\0') != std::string::npos ||
        ::stat(path.c_str(), &facts) != 0 || !S_ISREG(facts.st_mode)) {
      return std::nullopt;
    }
    return facts;
  }

  std::shared_ptr<const RootFolders> folders_;
  bool is_unconfined_;
};

}  // namespace

Roots::Roots() : folders_(std::make_shared<RootFolders>()) {}

Roots::Roots(const std::vector<std::string>& roots) : Roots() {
  for (const std::string& root : roots) {
    if (is_url(root)) {
      add_url(root);
      continue;
    }
    Descriptor folder = Descriptor::open(root, O_PATH | O_DIRECTORY);
    add_folder(std::move(folder), std::filesystem::canonical(root),
               std::filesystem::absolute(root));
  }
}

Roots Roots::narrowed(const std::vector<std::string>& roots, const std::string& user) const {
  Roots result;
  result.folders_->user = user;
  for (const std::string& root : roots) {
    if (is_url(root)) {
      result.add_url(root);
      if (urls_.holds(result.urls_)) continue;
      fail(ErrorCode::kPermissionDenied, "{} is outside the daemon's roots", shown_path(root));
    }
    if (folders_->roots.empty()) {
      fail(ErrorCode::kPermissionDenied, "{} is outside the daemon's roots: add a --root", root);
    }
    const Walk walk(*folders_, root);
    walk.facts();
    // Whoever can write beside a root could otherwise point it at another user's folder.
    if (walk.has_followed_link()) {
      fail(ErrorCode::kPermissionDenied,
           "the root {} goes through a link: if {} is meant, name that", root, walk.real_path());
    }
    const std::filesystem::path first = joined_path(folders_->roots.front().given_path);
    result.add_folder({walk.open(O_PATH | O_DIRECTORY), root}, walk.real_path(), first / root);
  }
  return result;
}

void Roots::add_url(const std::string& root) {
  urls_.add(root);
  identity_ += fmt::format("{}:{}", root.size(), root);
}

void Roots::add_folder(Descriptor folder, const std::string& real_path,
                       const std::string& given_path) {
  struct stat facts {};
  if (::fstat(folder.number(), &facts) != 0) fail_errno("open", given_path);
  identity_ += fmt::format("{},{},{}:{}{}:{}", facts.st_dev, facts.st_ino, real_path.size(),
                           real_path, given_path.size(), given_path);
  folders_->roots.push_back({split_path(real_path), split_path(given_path), std::move(folder)});
}

std::shared_ptr<const Store> Roots::store() const {
  return with_urls(std::make_shared<RootedStore>(folders_),
                   {.allows = [urls = urls_](const Url& url) { return urls.holds(url); }});
}

}  // namespace restride
