#include "formats/tiff/layout.h"

#include <tiff.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "array/npy_header.h"
#include "array/units.h"
#include "base/dtype.h"
#include "base/fail.h"
#include "base/text.h"
#include "codec/chunk.h"
#include "formats/json_metadata.h"
#include "formats/record_fields.h"

namespace restride {
namespace {

constexpr std::int64_t kLargestLong = 0xffffffff;
constexpr std::int64_t kMostSamples = 0xffff;
/// Small enough to share out among threads and GPU blocks, and large enough to compress well.
constexpr std::int64_t kStripBytes = 64 << 10;

struct TagValue {
  int type = 0;
  std::int64_t count = 0;
  std::string bytes;
};
using Tags = std::map<int, TagValue>;

TagValue shorts(std::int64_t value, std::int64_t count = 1) {
  TagValue tag{TIFF_SHORT, count};
  for (std::int64_t at = 0; at < count; ++at) tag.bytes += record_fields({{2, value}});
  return tag;
}

TagValue one_long(std::int64_t value) { return {TIFF_LONG, 1, record_fields({{4, value}})}; }

TagValue ascii(const std::string& text) { return {TIFF_ASCII, std::ssize(text) + 1, text + '\0'}; }

/// As exact as a power of ten allows. The value lies between 1 / kLargestLong and kLargestLong.
TagValue rational(double value) {
  std::int64_t denominator = 1'000'000'000;
  while (value * static_cast<double>(denominator) > kLargestLong) denominator /= 10;
  const std::int64_t numerator = std::llround(value * static_cast<double>(denominator));
  return {TIFF_RATIONAL, 1, record_fields({{4, numerator}, {4, denominator}})};
}

/// 0 if the size is unknown, or is not a length.
double pixels_per_centimetre(const ArrayInfo& array, char axis) {
  const auto pixel = std::ranges::find(array.pixel_sizes, axis, &PixelSize::axis);
  if (pixel == array.pixel_sizes.end()) return 0;
  return convert_units(1, "centimeter", pixel->unit).value_or(0) / pixel->size;
}

void add_resolution(Tags& tags, const ArrayInfo& array, const TiffPages& pages) {
  const double across = pixels_per_centimetre(array, 'X');
  const double down = pixels_per_centimetre(array, 'Y');
  const bool known =
      pages.are_frames && std::min(across, down) > 1e-6 && std::max(across, down) < kLargestLong;
  tags[TIFFTAG_XRESOLUTION] = rational(known ? across : 1);
  tags[TIFFTAG_YRESOLUTION] = rational(known ? down : 1);
  tags[TIFFTAG_RESOLUTIONUNIT] = shorts(known ? RESUNIT_CENTIMETER : RESUNIT_NONE);
}

Tags pixel_tags(const ArrayInfo& array, const TiffPages& pages) {
  const std::int64_t samples = pages.planes * pages.interleave;
  const bool is_rgb = samples == 3 || samples == 4;
  const char kind = kind_of(array.dtype);
  const int sample_format = kind == 'f'   ? SAMPLEFORMAT_IEEEFP
                            : kind == 'i' ? SAMPLEFORMAT_INT
                                          : SAMPLEFORMAT_UINT;
  Tags tags;
  tags[TIFFTAG_IMAGEWIDTH] = one_long(pages.width);
  tags[TIFFTAG_IMAGELENGTH] = one_long(pages.height);
  tags[TIFFTAG_BITSPERSAMPLE] = shorts(8 * size_of(array.dtype), samples);
  tags[TIFFTAG_SAMPLEFORMAT] = shorts(sample_format, samples);
  tags[TIFFTAG_SAMPLESPERPIXEL] = shorts(samples);
  tags[TIFFTAG_PHOTOMETRIC] = shorts(is_rgb ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK);
  tags[TIFFTAG_PLANARCONFIG] =
      shorts(pages.planes > 1 ? PLANARCONFIG_SEPARATE : PLANARCONFIG_CONTIG);
  if (const std::int64_t extra = samples - (is_rgb ? 3 : 1); extra > 0) {
    tags[TIFFTAG_EXTRASAMPLES] = shorts(EXTRASAMPLE_UNSPECIFIED, extra);
  }
  add_resolution(tags, array, pages);
  return tags;
}

int compression_code(Codec codec) {
  if (codec == Codec::kLzw) return COMPRESSION_LZW;
  if (codec == Codec::kZlib) return COMPRESSION_ADOBE_DEFLATE;
  return codec == Codec::kZstd ? COMPRESSION_ZSTD : COMPRESSION_NONE;
}

}  // namespace

TiffPages::TiffPages(const ArrayInfo& array) {
  // Readers drop the other axes of size 1, so those do not shape a page.
  std::string names;
  InlineVector<std::size_t, kMaxAxes> kept;
  for (std::size_t axis = 0; axis < array.shape.size(); ++axis) {
    const char name = array.axes[axis];
    if (array.shape[axis] == 1 && name != 'Y' && name != 'X') continue;
    names += name;
    kept.push_back(axis);
  }
  const auto take = [&] {
    if (names.empty()) return std::int64_t{1};
    names.pop_back();
    return array.shape[kept[names.size()]];
  };
  const auto has_samples = [&] {
    return names.ends_with('S') && array.shape[kept[names.size() - 1]] <= kMostSamples;
  };
  if (names.size() > 2 && has_samples()) interleave = take();
  are_frames = names.ends_with("YX");
  width = take();
  if (!names.empty()) first_column_axis = kept[names.size() - 1] + 1;
  height = take();
  if (are_frames && has_samples()) planes = take();
  row_bytes = width * interleave * size_of(array.dtype);
  count = array.byte_count / (planes * height * row_bytes);
  if (std::max(width, height) > kLargestLong) {
    fail(ErrorCode::kInvalidRequest, "TIFF cannot hold {}: a page's sides end at {}",
         format_axes(array.axes, array.shape), kLargestLong);
  }
}

TiffLayout::TiffLayout(const ArrayInfo& array, Codec codec)
    : array_(array),
      pages_(array),
      codec_(codec),
      // Few readers undo the predictors of wider integers and of floats.
      has_predictor_(is_compressed() && !is_float(array.dtype) && size_of(array.dtype) <= 4),
      rows_per_strip_(pages_.height) {
  std::int64_t most_data = array.byte_count;
  if (is_compressed()) {
    rows_per_strip_ = std::clamp<std::int64_t>(kStripBytes / pages_.row_bytes, 1, pages_.height);
    const std::int64_t strip = encoded_bound({codec}, rows_per_strip_ * pages_.row_bytes);
    const std::int64_t rest = pages_.height % rows_per_strip_ * pages_.row_bytes;
    most_data = pages_.count * pages_.planes *
                (pages_.height / rows_per_strip_ * strip + encoded_bound({codec}, rest));
  }
  arrange(false);
  if (std::max(data_offset_ + most_data, directory_offset(pages_.count)) > kLargestLong) {
    arrange(true);
  }
}

void TiffLayout::arrange(bool big) {
  word_ = big ? 8 : 4;
  first_ = directory(0);
  other_ = directory(1);
  others_offset_ = directory_offset(0) + std::ssize(first_.bytes);
  if (is_compressed()) {
    data_offset_ = directory_offset(pages_.count);
    return;
  }
  // With the other directories after the pixels, tifffile need not read them.
  data_offset_ = round_up(others_offset_, 64);
  others_offset_ = round_up(data_offset_ + array_.byte_count, 8);
}

std::int64_t TiffLayout::directory_offset(std::int64_t page) const {
  return page == 0 ? 2 * word_ : others_offset_ + (page - 1) * std::ssize(other_.bytes);
}

TiffLayout::Directory TiffLayout::directory(std::int64_t page) const {
  Tags tags = pixel_tags(array_, pages_);
  tags[TIFFTAG_COMPRESSION] = shorts(compression_code(codec_));
  tags[TIFFTAG_ROWSPERSTRIP] = one_long(rows_per_strip_);
  if (has_predictor_) tags[TIFFTAG_PREDICTOR] = shorts(PREDICTOR_HORIZONTAL);
  if (page == 0) {
    tags[TIFFTAG_IMAGEDESCRIPTION] = ascii(tiff_description(array_));
    tags[TIFFTAG_SOFTWARE] = ascii("restride");
  }
  const std::int64_t strips = pages_.planes * strips_per_plane();
  TagValue& offsets = tags[TIFFTAG_STRIPOFFSETS] = {word_ == 8 ? TIFF_LONG8 : TIFF_LONG, strips};
  TagValue& counts = tags[TIFFTAG_STRIPBYTECOUNTS] = offsets;
  const std::int64_t plane_bytes = is_compressed() ? 0 : pages_.height * pages_.row_bytes;
  for (std::int64_t strip = page * strips; strip < (page + 1) * strips; ++strip) {
    offsets.bytes += record_fields({{word_, data_offset_ + strip * plane_bytes}});
    counts.bytes += record_fields({{word_, plane_bytes}});
  }

  Directory result{record_fields({{word_ == 8 ? 8 : 2, std::ssize(tags)}})};
  const std::int64_t values_at =
      std::ssize(result.bytes) + std::ssize(tags) * (4 + 2 * word_) + word_;
  std::string values;
  for (auto& [code, tag] : tags) {
    result.bytes += record_fields({{2, code}, {2, tag.type}, {word_, tag.count}});
    const bool fits = std::ssize(tag.bytes) <= word_;
    const std::int64_t at = fits ? std::ssize(result.bytes) : values_at + std::ssize(values);
    if (code == TIFFTAG_STRIPOFFSETS) result.offsets_at = at;
    if (code == TIFFTAG_STRIPBYTECOUNTS) result.counts_at = at;
    tag.bytes.resize(round_up(std::ssize(tag.bytes), word_));
    result.bytes += fits ? tag.bytes : record_fields({{word_, directory_offset(page) + at}});
    if (!fits) values += tag.bytes;
  }
  const std::int64_t next = page + 1 < pages_.count ? directory_offset(page + 1) : 0;
  result.bytes += record_fields({{word_, next}}) + values;
  return result;
}

void TiffLayout::write_directories(const Descriptor& file) const {
  const std::string version = word_ == 8 ? record_fields({{2, TIFF_VERSION_BIG}, {2, 8}, {2, 0}})
                                         : record_fields({{2, TIFF_VERSION_CLASSIC}});
  const std::string header = "II" + version + record_fields({{word_, directory_offset(0)}});
  file.write_at(0, bytes_of(header + directory(0).bytes));
  for (std::int64_t page = 1; page < pages_.count;) {
    const std::int64_t offset = directory_offset(page);
    std::string several;
    while (page < pages_.count && std::ssize(several) < kStripBytes) {
      several += directory(page++).bytes;
    }
    file.write_at(offset, bytes_of(several));
  }
}

void TiffLayout::record_strip(const Descriptor& file, std::int64_t row, std::int64_t offset,
                              std::int64_t bytes) const {
  const std::int64_t plane = row / pages_.height;
  const std::int64_t page = plane / pages_.planes;
  const std::int64_t strip =
      plane % pages_.planes * strips_per_plane() + row % pages_.height / rows_per_strip_;
  const Directory& tables = page == 0 ? first_ : other_;
  const std::int64_t entry = directory_offset(page) + strip * word_;
  file.write_at(entry + tables.offsets_at, bytes_of(record_fields({{word_, offset}})));
  file.write_at(entry + tables.counts_at, bytes_of(record_fields({{word_, bytes}})));
}

}  // namespace restride
