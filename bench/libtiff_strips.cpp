#include "bench/libtiff_strips.h"

#include <tiffio.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <stdexcept>

namespace restride::bench {
namespace {

/// A TIFF in memory, which is first written and then read.
class MemoryTiff {
 public:
  explicit MemoryTiff(const StripFormat& format) : format_(format) {
    TIFFSetErrorHandler(nullptr);
    TIFFSetWarningHandler(nullptr);
    open(format.encoding.big_endian ? "wb" : "wl");
  }

  TIFF* get() const { return tiff_.get(); }
  Bytes& file() { return file_; }

  void open(const char* mode) {
    tiff_.reset();
    position_ = 0;
    tiff_.reset(TIFFClientOpen("memory", mode, this, read, write, seek, close, size, {}, {}));
    if (!tiff_) throw std::runtime_error("libtiff cannot open a file in memory");
  }

  void start_page(std::int64_t strips) const {
    const Encoding& encoding = format_.encoding;
    const auto set = [&](ttag_t tag, std::int64_t value) {
      TIFFSetField(get(), tag, static_cast<std::uint32_t>(value));
    };
    set(TIFFTAG_IMAGEWIDTH, format_.columns / encoding.samples);
    set(TIFFTAG_IMAGELENGTH, format_.rows * strips);
    set(TIFFTAG_ROWSPERSTRIP, format_.rows);
    set(TIFFTAG_BITSPERSAMPLE, encoding.bits);
    set(TIFFTAG_SAMPLESPERPIXEL, encoding.samples);
    set(TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    set(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    set(TIFFTAG_COMPRESSION, COMPRESSION_LZW);
    set(TIFFTAG_PREDICTOR, encoding.predictor);
  }

  void write_stored(std::int64_t strip, Bytes stored) const {
    TIFFWriteRawStrip(get(), strip, stored.data(), std::ssize(stored));
  }

 private:
  static MemoryTiff& of(thandle_t handle) { return *static_cast<MemoryTiff*>(handle); }
  static toff_t size(thandle_t handle) { return of(handle).file_.size(); }
  static int close(thandle_t) { return 0; }
  static toff_t seek(thandle_t handle, toff_t offset, int origin) {
    if (origin != SEEK_SET) offset += origin == SEEK_END ? size(handle) : of(handle).position_;
    return of(handle).position_ = static_cast<tmsize_t>(offset);
  }
  static tmsize_t read(thandle_t handle, void* to, tmsize_t count) {
    MemoryTiff& self = of(handle);
    count = std::min(count, std::ssize(self.file_) - self.position_);
    if (count <= 0) return 0;
    std::memcpy(to, &self.file_[self.position_], count);
    self.position_ += count;
    return count;
  }
  static tmsize_t write(thandle_t handle, void* from, tmsize_t count) {
    MemoryTiff& self = of(handle);
    self.file_.resize(std::max(std::ssize(self.file_), self.position_ + count));
    std::memcpy(&self.file_[self.position_], from, count);
    self.position_ += count;
    return count;
  }

  StripFormat format_;
  Bytes file_;
  tmsize_t position_ = 0;
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_{nullptr, TIFFClose};
};

}  // namespace

Bytes libtiff_encode(const StripFormat& format, Bytes samples) {
  MemoryTiff tiff(format);
  tiff.start_page(1);
  if (TIFFWriteEncodedStrip(tiff.get(), 0, samples.data(), std::ssize(samples)) < 0) {
    throw std::runtime_error("libtiff cannot encode a strip");
  }
  const std::byte* stored = &tiff.file()[TIFFGetStrileOffset(tiff.get(), 0)];
  return {stored, stored + TIFFGetStrileByteCount(tiff.get(), 0)};
}

std::optional<Bytes> libtiff_decode(const StripFormat& format, const Bytes& stored) {
  if (stored.empty()) return std::nullopt;
  MemoryTiff tiff(format);
  tiff.start_page(1);
  tiff.write_stored(0, stored);
  tiff.open("r");
  Bytes samples(format.decoded_bytes());
  if (TIFFReadEncodedStrip(tiff.get(), 0, samples.data(), std::ssize(samples)) < 0) {
    return std::nullopt;
  }
  return samples;
}

Bytes tiff_of_strips(const StripFormat& format, std::span<const Bytes> strips,
                     std::int64_t strips_per_page, std::int64_t pages) {
  MemoryTiff tiff(format);
  for (std::int64_t page = 0; page < pages; ++page) {
    tiff.start_page(strips_per_page);
    for (std::int64_t strip = 0; strip < strips_per_page; ++strip) {
      tiff.write_stored(strip, strips[(page * strips_per_page + strip) % strips.size()]);
    }
    TIFFWriteDirectory(tiff.get());
  }
  return std::move(tiff.file());
}

}  // namespace restride::bench
