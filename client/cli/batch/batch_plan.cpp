#include "client/cli/batch/batch_plan.h"

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <numeric>
#include <queue>
#include <unordered_set>

#include "base/fail.h"
#include "base/parallel.h"
#include "formats/open_input.h"
#include "store/paths.h"

namespace restride::cli {
namespace {

using Path = std::filesystem::path;
using PathKind = FileStatus::Kind;

/// Gives `a.tif`, `./a.tif` and its absolute path one spelling.
class PathKeys {
 public:
  std::string operator()(const std::string& path) const {
    const Path normal = (here_ / path).lexically_normal();
    return normal.has_filename() ? normal : normal.parent_path();
  }

 private:
  Path here_ = std::filesystem::current_path();
};

/// Walks the inputs. An item that is a file has no `files` yet.
class StackFinder {
 public:
  StackFinder(const Invocation& invocation, const Store& files)
      : options_(invocation.batch),
        read_(invocation.request.read),
        files_(files),
        output_key_(key_(invocation.output.path)) {}

  void add_input(const std::string& input) {
    guarded(input, [&] {
      const std::vector<std::string> matches = match_input(files_, input);
      const bool has_tiffs = std::ranges::any_of(matches, is_tiff_name);
      for (const std::string& path : matches) {
        if (files_.status(path).kind == PathKind::kFolder) {
          guarded(path, [&] { add_top_folder(path); });
        } else if (!has_tiffs || is_tiff_name(path)) {
          add({.input = path, .stem = Path(path).stem()});
        }
      }
    });
  }

  std::vector<BatchItem> take() { return std::move(items_); }

 private:
  template <typename Work>
  void guarded(const std::string& path, Work work) {
    try {
      work();
    } catch (const Error& error) {
      if (ends_the_batch(error)) throw;
      items_.push_back({.input = path, .error = error.what()});
    }
  }

  void add(BatchItem item) {
    ++found_;
    if (seen_.insert(key_(item.input)).second) items_.push_back(std::move(item));
  }

  void add_top_folder(const std::string& folder) {
    const std::size_t found_before = found_;
    add_folder(folder, "");
    if (found_ == found_before) {
      fail(ErrorCode::kNotFound, "the folder {} holds no TIFF file{}", folder,
           options_.recursive ? "" : "; --recursive looks in its subfolders");
    }
  }

  /// `place` is the folder's path below the input.
  void add_folder(const std::string& folder, const Path& place) {
    const FileStatus status = files_.status(folder);
    if (std::ranges::count(ancestors_, status) > 0) return;  // A link back up the tree.
    std::vector<std::string> tiffs;
    if (options_.per_folder && (read_.auto_axes || !read_.pattern.empty())) {
      tiffs = folder_files(files_, folder, read_);
    }
    if (tiffs.empty()) tiffs = tiffs_in(files_, folder);
    if (!options_.per_folder) {
      for (const std::string& path : tiffs) add({.input = path, .stem = place / Path(path).stem()});
    } else if (!tiffs.empty()) {
      add({.input = folder,
           .is_folder = true,
           .stem = place.empty() ? Path(key_(folder)).filename() : place,
           .files = tiffs});
    }
    // With --per-folder, a folder that only holds folders stands for them.
    if (!options_.recursive && !(options_.per_folder && place.empty() && tiffs.empty())) return;
    std::vector<std::string> names = files_.list(folder);
    std::ranges::sort(names, natural_less);
    ancestors_.push_back(status);
    for (const std::string& name : names) {
      const std::string path = Path(folder) / name;
      const auto is_inside = [prefix = path + '/'](auto& tiff) { return tiff.starts_with(prefix); };
      guarded(path, [&] {
        if (!name.starts_with('.') && files_.status(path).kind == PathKind::kFolder &&
            key_(path) != output_key_ && std::ranges::none_of(tiffs, is_inside)) {
          add_folder(path, place / name);
        }
      });
    }
    ancestors_.pop_back();
  }

  const BatchOptions& options_;
  const ReadOptions& read_;
  const Store& files_;
  PathKeys key_;
  std::string output_key_;
  std::vector<FileStatus> ancestors_;
  std::unordered_set<std::string> seen_;
  std::size_t found_ = 0;
  std::vector<BatchItem> items_;
};

/// Gives each item its files and size, and keeps one item for each multi-file OME set.
class SetMerger {
 public:
  explicit SetMerger(const Route& route) : route_(route) {}

  std::vector<BatchItem> merge(std::vector<BatchItem> items, int threads) {
    // Threads do the reading, and a pass in order then decides, so that every shard agrees.
    for_each_index(items.size(), threads, [&](std::size_t index) {
      if (!is_in_a_set(items[index])) examine(items[index]);
    });
    members_.clear();
    std::vector<BatchItem> merged;
    for (BatchItem& item : items) {
      if (is_in_a_set(item)) continue;
      examine(item);
      if (is_set(item)) item.stem = Path(item.stem).parent_path() / Path(item.files[0]).stem();
      merged.push_back(std::move(item));
    }
    // A file with no metadata of its own may come before the one that names it.
    std::erase_if(merged,
                  [&](const BatchItem& item) { return !is_set(item) && is_in_a_set(item); });
    return merged;
  }

 private:
  static bool is_set(const BatchItem& item) { return !item.is_folder && item.files.size() > 1; }

  bool is_in_a_set(const BatchItem& item) {
    const std::scoped_lock lock(mutex_);
    return !members_.empty() && members_.contains(key_(item.input));
  }

  void examine(BatchItem& item) {
    if (!item.error.empty()) return;
    try {
      if (item.files.empty()) item.files = route_.files_of(item.input);
      if (item.bytes == 0) {
        for (const std::string& path : item.files) item.bytes += route_.files().status(path).size;
      }
    } catch (const Error& error) {
      if (ends_the_batch(error)) throw;
      item.error = error.what();
    }
    if (!is_set(item)) return;
    const std::scoped_lock lock(mutex_);
    for (const std::string& path : item.files) members_.insert(key_(path));
  }

  const Route& route_;
  PathKeys key_;
  std::mutex mutex_;
  std::unordered_set<std::string> members_;
};

}  // namespace

bool ends_the_batch(const std::exception& failure) {
  using enum ErrorCode;
  constexpr std::array kCodes{kNoGpu, kDeviceFault, kUnavailable, kUnauthenticated, kCancelled};
  const auto* error = dynamic_cast<const Error*>(&failure);
  return error != nullptr && std::ranges::count(kCodes, error->code()) > 0;
}

std::vector<BatchItem> list_stacks(const Invocation& invocation, const Route& route, int threads) {
  StackFinder finder(invocation, route.files());
  for (const std::string& input : invocation.inputs) finder.add_input(input);
  return SetMerger(route).merge(finder.take(), threads);
}

std::vector<BatchItem> take_shard(std::vector<BatchItem> items, Shard shard) {
  if (shard.count == 1) return items;
  // Largest first, each to the lightest shard. A small file still costs something.
  constexpr std::int64_t kBytesPerStack = 4096;
  std::vector<std::size_t> by_size(items.size());
  std::iota(by_size.begin(), by_size.end(), 0);
  std::ranges::stable_sort(by_size, std::greater(), [&](std::size_t index) {
    return std::tie(items[index].bytes, items[index].stem);
  });
  using Load = std::pair<std::int64_t, std::int64_t>;
  std::priority_queue<Load, std::vector<Load>, std::greater<>> loads;
  while (std::ssize(loads) < std::min(shard.count, std::ssize(items)))
    loads.emplace(0, loads.size());
  std::vector<bool> is_ours(items.size());
  for (const std::size_t index : by_size) {
    const auto [bytes, owner] = loads.top();
    loads.pop();
    loads.emplace(bytes + items[index].bytes + kBytesPerStack, owner);
    is_ours[index] = owner == shard.index;
  }
  std::vector<BatchItem> ours;
  for (std::size_t index = 0; index < items.size(); ++index) {
    if (is_ours[index]) ours.push_back(std::move(items[index]));
  }
  return ours;
}

}  // namespace restride::cli
