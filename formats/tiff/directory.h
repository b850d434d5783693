#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "formats/open_input.h"
#include "store/file_table.h"

namespace restride::tiff {

enum class Tag : std::uint16_t {
  kNewSubfileType = 254,
  kSubfileType = 255,
  kWidth = 256,
  kHeight = 257,
  kBitsPerSample = 258,
  kCompression = 259,
  kPhotometric = 262,
  kFillOrder = 266,
  kDescription = 270,
  kStripOffsets = 273,
  kOrientation = 274,
  kSamplesPerPixel = 277,
  kRowsPerStrip = 278,
  kStripByteCounts = 279,
  kXResolution = 282,
  kYResolution = 283,
  kPlanarConfiguration = 284,
  kResolutionUnit = 296,
  kSoftware = 305,
  kPredictor = 317,
  kTileWidth = 322,
  kTileHeight = 323,
  kTileOffsets = 324,
  kTileByteCounts = 325,
  kSubDirectories = 330,
  kSampleFormat = 339,
  kYCbCrSubsampling = 530,
  kImageDepth = 32997,
  kMdFileKind = 33445,
  kMdScale = 33446,
  kStkSettings = 33628,
  kStkPlanes = 33629,
  kZeissSem = 34118,
  kLsmInfo = 34412,
  kFeiSfeg = 34680,
  kFeiHelios = 34682,
  kGdalMetadata = 42112,
  kGdalNoData = 42113,
  kImageJBlockSizes = 50838,
  kImageJBlocks = 50839,
};

struct Entry {
  Tag tag{};
  std::uint16_t type = 0;
  /// Bytes per value.
  std::int32_t size = 0;
  std::int64_t count = 0;
  /// Where the values are in the file, whether inside the entry or not.
  std::int64_t position = 0;
};

/// One image file directory.
struct Directory {
  std::int64_t offset = 0;
  std::int64_t next = 0;
  /// Without those that are empty or of an unknown type.
  std::vector<Entry> entries;

  /// The first entry with this tag, or null.
  const Entry* find(Tag tag) const;
};

/// Buffered, bounds-checked access to the structure of one file. Damage throws kBadData naming the
/// file and the page whose directory was read last.
class Reader {
 public:
  Reader(const FileTable& files, std::int64_t file, const InputLimits& limits);

  const std::string& path() const { return path_; }
  std::int64_t size() const { return size_; }
  std::int64_t page() const { return page_; }
  bool big_endian() const { return big_endian_; }
  bool big_tiff() const { return big_tiff_; }
  std::int64_t first_directory() const { return first_directory_; }

  void read_directory(std::int64_t offset, std::int64_t page, Directory& directory);

  /// An unsigned number of up to 8 bytes in the file's order. Values past 2^60 become 2^60, which
  /// is beyond any file and safe to add to.
  std::int64_t number_at(std::int64_t offset, std::int64_t size);
  double double_at(std::int64_t offset);
  /// Two 4-byte numbers divided; 0 when the second is.
  double fraction_at(std::int64_t offset);
  std::string text_at(std::int64_t offset, std::int64_t size);

  std::int64_t integer(const Entry& entry, std::int64_t index = 0);
  std::int64_t integer(const Directory& directory, Tag tag, std::int64_t absent);
  /// 0 when absent.
  double real(const Directory& directory, Tag tag);
  /// At most `most` bytes, up to any NUL. Empty when absent.
  std::string text(const Directory& directory, Tag tag, std::int64_t most = kLargest);

  // For tags that the pixels do not depend on, where a broken one counts as absent.

  const Entry* find_whole(const Directory& directory, Tag tag) const;
  /// At most its first MiB.
  std::string optional_text(const Directory& directory, Tag tag);

  /// Throws unless the file holds this range.
  void require(std::int64_t offset, std::int64_t size, std::string_view what) const;

  /// Counts a table about to be walked, within the metadata limit. An honest file cannot hold many
  /// more than its size, so this keeps tables that overlap from making a small file slow to open.
  void charge(std::int64_t bytes);

  [[noreturn]] void fail_damaged(std::string_view problem) const;

  static constexpr std::int64_t kLargest = std::int64_t{1} << 60;

 private:
  struct Buffer {
    std::int64_t start = 0;
    std::int64_t end = 0;
    std::vector<std::byte> bytes;
  };

  void read_header();
  const std::byte* view(std::int64_t offset, std::int64_t size);
  void refill(std::int64_t offset, std::int64_t size);
  std::uint64_t load(const std::byte* bytes, std::int64_t size) const;

  std::shared_ptr<const File> file_;
  std::string path_;
  std::int64_t size_;
  InputLimits limits_;
  std::int64_t allowance_;
  std::int64_t page_ = 0;
  bool big_endian_ = false;
  bool big_tiff_ = false;
  std::int64_t first_directory_ = 0;
  /// Most recently used first. A directory, its tables and values shared by all pages may lie
  /// apart.
  std::array<Buffer, 3> buffers_;
};

}  // namespace restride::tiff
