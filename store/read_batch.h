#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "store/store.h"

namespace restride {

/// Numbered files, each in one version. Thread-safe.
class FileSet {
 public:
  virtual ~FileSet() = default;
  virtual std::shared_ptr<const File> open(std::int64_t file) const = 0;
  /// Throws kInputChanged unless the file is still in that version.
  virtual void check_unchanged(std::int64_t /*file*/, const File& /*opened*/) const {}
  virtual StoreCost cost() const { return {}; }
};

/// A file that never changes, as a set of its own.
class OneFile : public File, public FileSet {
 public:
  FileStatus status() const final { return {FileStatus::Kind::kFile}; }
  StoreCost cost() const final { return {}; }
  std::shared_ptr<const File> open(std::int64_t) const final {
    return {std::shared_ptr<void>(), this};
  }
};

/// `count` pieces of `size` bytes, evenly spaced and ascending both in a file and in memory.
struct ReadPieces {
  std::int64_t file = 0;
  std::int64_t offset = 0;
  std::int64_t size = 0;
  std::byte* to = nullptr;
  std::int64_t count = 1;
  std::int64_t stride = 0;
  std::int64_t to_stride = 0;
};

/// Joins neighbours in the list into requests by the store's cost, and overlaps those that wait.
/// A file is checked once, after the reads that follow each other in it, so bytes of another
/// version are never returned. Returns the bytes read, gaps included.
std::int64_t read_batch(const FileSet& files, std::span<const ReadPieces> pieces);

}  // namespace restride
