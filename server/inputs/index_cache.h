#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>

#include "array/source.h"
#include "store/store.h"

namespace restride {

/// Recently opened inputs, so that reading a small window does not index its stack again.
/// Thread-safe.
class IndexCache {
 public:
  using Opener = std::function<std::shared_ptr<const Dataset>(const std::shared_ptr<const Store>&)>;

  enum class Check {
    kEveryFile,
    /// For a caller that wants the version it already knows: of a long sequence, only the files
    /// that it goes on to read are examined, and a change throws kInputChanged then.
    kFilesRead,
  };

  explicit IndexCache(std::shared_ptr<const Store> files) : files_(std::move(files)) {}

  /// `key` stands for everything but the files that `open`'s result depends on.
  std::shared_ptr<const Dataset> find_or_open(const std::string& key, Check check,
                                              const Opener& open);

  /// Drops what has been idle for long or exceeds the cache's size, and closes its files.
  void trim();

 private:
  struct Slot;
  std::shared_ptr<Slot> slot_for(const std::string& key);

  std::shared_ptr<const Store> files_;
  std::mutex mutex_;
  /// The most recently used comes first.
  std::list<std::shared_ptr<Slot>> slots_;
};

}  // namespace restride
