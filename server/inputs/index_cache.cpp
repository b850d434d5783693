#include "server/inputs/index_cache.h"

#include <algorithm>
#include <atomic>

#include "server/inputs/watched_files.h"

namespace restride {
namespace {

constexpr std::size_t kMaxIndexes = 256;
constexpr std::int64_t kMaxIndexBytes = std::int64_t{48} << 20;
constexpr std::chrono::minutes kMaxIndexIdle(5);
/// Examining this many paths costs less than a small read.
constexpr std::size_t kFewPaths = 16;

std::int64_t estimated_bytes(const Dataset& dataset, std::size_t paths) {
  constexpr double kBytesPerPath = 600;
  constexpr double kBytesPerFrame = 100;
  double bytes = kBytesPerPath * static_cast<double>(paths);
  for (const SeriesInfo& series : dataset.info.series) {
    double frames = 1;
    for (std::size_t axis = 0; axis < series.shape.size() && series.axes[axis] != 'Y'; ++axis) {
      frames *= static_cast<double>(series.shape[axis]);
    }
    bytes += kBytesPerPath + kBytesPerFrame * frames;
  }
  return static_cast<std::int64_t>(std::min(bytes, static_cast<double>(kMaxIndexBytes) / 2));
}

}  // namespace

struct IndexCache::Slot {
  std::string key;
  /// Guarded by the cache's mutex.
  std::chrono::steady_clock::time_point last_used;
  std::atomic<std::int64_t> bytes = 0;
  /// Guards the rest. It is held while opening, so that parallel calls share one index.
  std::mutex mutex;
  std::shared_ptr<WatchedFiles> watch;
  std::shared_ptr<const Dataset> dataset;
};

std::shared_ptr<IndexCache::Slot> IndexCache::slot_for(const std::string& key) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(slots_, key, &Slot::key);
  if (found == slots_.end()) {
    slots_.emplace_front(std::make_shared<Slot>())->key = key;
  } else {
    slots_.splice(slots_.begin(), slots_, found);
  }
  slots_.front()->last_used = std::chrono::steady_clock::now();
  return slots_.front();
}

std::shared_ptr<const Dataset> IndexCache::find_or_open(const std::string& key, Check check,
                                                        const Opener& open) {
  const std::shared_ptr<Slot> slot = slot_for(key);
  std::unique_lock lock(slot->mutex);
  if (auto dataset = slot->dataset) {
    const std::shared_ptr<WatchedFiles> watch = slot->watch;
    lock.unlock();
    watch->distrust_open_files();
    if (check == Check::kFilesRead && watch->path_count() > kFewPaths) return dataset;
    if (watch->is_unchanged()) return dataset;
    lock.lock();
    if (slot->dataset == dataset) slot->dataset = nullptr;
  }
  const auto watch = std::make_shared<WatchedFiles>(files_);
  std::shared_ptr<const Dataset> dataset = open(watch);
  watch->freeze();
  if (!watch->is_unsettled()) {
    slot->watch = watch;
    slot->dataset = dataset;
    slot->bytes = estimated_bytes(*dataset, watch->path_count());
  }
  lock.unlock();
  trim();
  return dataset;
}

void IndexCache::trim() {
  // Declared first, so that freeing a large index holds nobody up.
  std::list<std::shared_ptr<Slot>> dropped;
  const std::lock_guard lock(mutex_);
  const auto oldest = std::chrono::steady_clock::now() - kMaxIndexIdle;
  std::int64_t bytes = 0;
  std::size_t count = 0;
  const auto first_dropped = std::ranges::find_if(slots_, [&](const auto& slot) {
    bytes += std::max(slot->bytes.load(), std::ssize(slot->key));
    return ++count > kMaxIndexes || bytes > kMaxIndexBytes || slot->last_used < oldest;
  });
  dropped.splice(dropped.end(), slots_, first_dropped, slots_.end());
}

}  // namespace restride
