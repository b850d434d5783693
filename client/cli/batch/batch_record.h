#pragma once

#include <cstdint>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>

#include "base/descriptor.h"
#include "client/cli/arguments/invocation.h"

namespace restride::cli {

/// A digest of all that decides an output: its inputs' versions, and the flags that change results.
std::string recipe_of(const Invocation& invocation, const StackInfo& stack,
                      std::span<const StackInfo> references);

/// What batches have written into a folder. Thread-safe.
///
/// Each run appends to a file of its own in `.restride-batch/`, so shards need no locks, even on
/// NFS. An entry is made before its output gets its name, so a crash leaves no output unrecorded.
/// It holds the output's size and time, so it counts only once that very file is in place.
class BatchRecord {
 public:
  enum class State { kUnknown, kStale, kUpToDate };

  BatchRecord(std::string folder, bool sync);

  /// Reads the entries of earlier runs. Throws kUnsupported for those of a later release.
  void load();

  /// `name` is the output's path within the folder.
  State state_of(const std::string& name, const std::string& recipe) const;

  /// `staged_path` holds the complete output.
  void add(const std::string& name, const std::string& recipe, const std::string& staged_path);

 private:
  struct Entry {
    std::string recipe;
    std::string stamp;
  };

  void load_run(const std::string& path);
  void append(const std::string& line);

  std::string folder_;
  std::string record_folder_;
  bool sync_;
  std::unordered_multimap<std::string, Entry> entries_;
  std::mutex mutex_;
  Descriptor file_;
  std::int64_t size_ = 0;
};

}  // namespace restride::cli
