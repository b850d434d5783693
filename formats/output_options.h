#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "restride/request.h"

namespace restride {

struct Format;

enum class MatVersion { kAuto, k5, k73 };
enum class Compression { kDefault, kNone, kLzw, kDeflate, kZstd };

/// Stands for standard output in `OutputOptions::path`.
inline constexpr const char* kStandardOutput = "-";

/// Where and how a result is stored.
struct OutputOptions {
  std::string path;
  const Format* format = nullptr;

  /// The variable, dataset or member; empty for "data".
  std::string name;
  MatVersion mat_version = MatVersion::kAuto;
  Compression compression = Compression::kDefault;
  /// 0 for the codec's default.
  int compression_level = 0;
  /// Chunk extents, either by axis letter or all with axis 0, in the result's order.
  std::vector<AxisSize> chunks;

  bool overwrite = false;
  bool sync = false;
  /// The job's whole budget and thread count, of which a writer takes a share.
  std::int64_t memory_bytes = 0;
  int threads = 1;
  /// For scratch files; empty to keep them beside the output.
  std::string spill_folder;
  /// Given the complete output's temporary path just before it gets its final name.
  std::function<void(const std::string&)> before_commit;

  std::string array_name() const { return name.empty() ? "data" : name; }
};

}  // namespace restride
