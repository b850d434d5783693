#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "base/descriptor.h"

namespace restride {

/// Stands for standard output in `WriteOptions::path`.
inline constexpr const char* kStandardOutput = "-";

/// Where an output goes, and how it takes its place.
struct WriteOptions {
  std::string path;
  bool overwrite = false;
  bool sync = false;
  /// For scratch files; empty to keep them beside the output.
  std::string spill_folder;
  /// Given the complete output's temporary path just before it gets its final name.
  std::function<void(const std::string&)> before_commit;
};

/// Whether the path is standard output, a pipe or a device, which is written in place and in order.
bool is_stream(const std::string& path);

/// Throws kAlreadyExists if the output may not be replaced, so that a job can fail before it works.
void refuse_existing(const WriteOptions& options);

/// A file or folder that appears under its final name whole or not at all.
///
/// It is built beside its destination as `.NAME.restride-part`, a file that stays locked (flock)
/// while its writer lives. The next writer of the same output can thus tell leftovers from work in
/// progress, and never looks at those of other outputs.
class StagedOutput {
 public:
  enum class Kind { kFile, kFolder };

  /// Throws kAlreadyExists for an output that may not be replaced, or that is being written.
  explicit StagedOutput(const WriteOptions& options, Kind kind = Kind::kFile);
  StagedOutput(const StagedOutput&) = delete;
  StagedOutput& operator=(const StagedOutput&) = delete;
  /// Without `commit`, removes everything.
  ~StagedOutput();

  /// The empty file or folder to fill. A library may reopen the file, but must not lock it.
  const std::string& path() const { return kind_ == Kind::kFile ? part_ : part_folder_; }
  /// For kFile: open for reading and writing. Its errors carry the final name.
  const Descriptor& file() const { return file_; }

  /// Allocates the file's first `bytes`, so that a full disk shows at once and writes are quicker.
  void reserve(std::int64_t bytes) const;

  /// A nameless file on the output's file system, or in the spill folder.
  Descriptor scratch() const;

  void commit();

  /// Removes what a killed writer of this output left behind.
  static void clear_leftovers(const std::string& path);

 private:
  void check_destination() const;
  void flush() const;
  void move_into_place() const;
  void replace_folder() const;

  WriteOptions options_;
  Kind kind_;
  std::string destination_;
  std::string part_;
  std::string part_folder_;
  Descriptor file_;
  bool committed_ = false;
};

}  // namespace restride
