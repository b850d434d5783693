#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "array/frame_set.h"
#include "codec/encoding.h"
#include "restride/request.h"
#include "store/staged_output.h"

namespace restride {

struct Format;
class NameTemplate;

enum class MatVersion { kAuto, k5, k73 };

/// Each is absent for its default.
struct PyramidOptions {
  /// With level 0. A count of 0 goes on until a level is small.
  std::optional<int> levels;
  std::optional<bool> halves_z;
  std::optional<bool> nearest;
};

/// In degrees: those listed or, with none, even steps from `start` up to but not including `stop`.
struct Angles {
  double start = 0;
  double stop = 0;
  std::vector<double> listed;
};

/// For the formats that hold a tomography scan.
struct ScanOptions {
  Angles angles;
  /// Those that are given, in the order of a scan's parts.
  std::vector<FrameSet> sets;
  /// The ranges of the input's first axis that are darks or flats.
  std::vector<AxisSelection> own_frames;
};

/// Where and how a result is stored.
struct OutputOptions : WriteOptions {
  const Format* format = nullptr;
  /// Set if `path` is a template for several outputs.
  std::shared_ptr<const NameTemplate> names;

  /// The variable, dataset or member; empty for "data".
  std::string name;
  /// The series' own name, for OME's formats.
  std::string image_name;
  MatVersion mat_version = MatVersion::kAuto;
  /// Absent for the format's own. Deflate is Codec::kZlib.
  std::optional<Codec> compression;
  /// 0 for the codec's default, or kFastLevel.
  int compression_level = 0;
  /// Chunk extents, either by axis letter or all with axis 0, in the result's order.
  std::vector<AxisSize> chunks;
  /// 0 for the default, which is 3.
  int zarr_version = 0;
  PyramidOptions pyramid;
  ScanOptions scan;

  /// The job's whole budget and thread count, of which a writer takes a share.
  std::int64_t memory_bytes = 0;
  int threads = 1;

  std::string array_name() const { return name.empty() ? "data" : name; }
};

}  // namespace restride
