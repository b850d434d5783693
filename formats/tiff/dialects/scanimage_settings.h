#pragma once

// The settings that each version of ScanImage records, in common terms.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/tiff/dialects/dialect.h"

namespace restride::tiff {

/// A volume is each slice's repeats in turn and then the flyback frames, and a frame has a page for
/// each channel. Frames are counted as they are saved, after averaging.
struct ScanLayout {
  std::int64_t channels = 1;
  std::int64_t slices = 1;
  std::int64_t repeats = 1;
  std::int64_t flyback = 0;
  /// Scanned frames in each saved one.
  std::int64_t averaged = 1;
  /// A stack that stops the scan at each slice.
  bool slow = false;
  /// As planned; 0 for no limit.
  std::int64_t volumes = 0;
  std::int64_t frames_per_file = 0;

  bool operator==(const ScanLayout&) const = default;
  std::int64_t imaged_frames() const { return slices * repeats; }
  std::int64_t volume_frames() const { return imaged_frames() + flyback; }
};

/// Lines of `name = value` in MATLAB's notation, or the same as JSON. Names lose their version's
/// prefix, such as `scanimage.SI4.`.
class ScanSettings {
 public:
  /// The first that has a value counts.
  using Names = std::initializer_list<std::string_view>;

  explicit ScanSettings(std::string_view text);

  /// A number from 0 to 2^40.
  std::optional<std::int64_t> count(Names names) const;
  /// Empty if the settings do not say which channels were saved.
  std::vector<std::int64_t> saved_channels() const;
  /// Throws if the settings contradict one another, or averaging has mixed planes.
  ScanLayout layout(std::string_view path) const;
  void calibrate(const FrameType& frame, FileStack& stack) const;
  /// Seconds for one scanned frame; 0 if unknown.
  double frame_period() const;

 private:
  void add(std::string_view name, std::string_view value);
  std::string_view text(Names names) const;
  std::vector<double> numbers(Names names) const;
  double real(Names names) const;
  bool flag(Names names, bool absent = false) const;
  std::vector<double> slice_depths() const;

  ScanLayout scanned_layout(std::string_view path) const;
  void read_stack_manager(ScanLayout& layout) const;
  void read_earlier_stack(ScanLayout& layout) const;

  std::map<std::string, std::string, std::less<>> values_;
};

}  // namespace restride::tiff
