#include "formats/tiff/libtiff_decoder.h"

#include <tiffio.h>

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <exception>
#include <utility>

#include "formats/tiff/old_jpeg.h"

namespace restride::tiff {

/// libtiff's view of a file whose header points straight at one page. That opens any page in
/// constant time, past libtiff's limit on directories too, and holds no descriptor.
class LibtiffDecoder::Handle {
 public:
  Handle(const PageIndex& index, PageId id) : index_(index), id_(id) {}

  PageId page() const { return id_; }

  std::string decode(std::int64_t chunk, std::span<std::byte> stored,
                     std::span<std::byte> samples) {
    if (!tiff_) open();
    bool done = false;
    if (tiff_) {
      problem_.clear();
      // Some decoders skip what they cannot decode, which must not show what the buffer held.
      std::memset(samples.data(), 0, samples.size());
      const auto number = static_cast<std::uint32_t>(chunk);
      done = is_old_jpeg()
                 ? read_old_jpeg(tiff_.get(), index_.format(id_), number, samples)
                 : TIFFReadFromUserBuffer(tiff_.get(), number, stored.data(), std::ssize(stored),
                                          samples.data(), std::ssize(samples)) != 0;
    }
    if (failure_) std::rethrow_exception(failure_);
    return done || !problem_.empty() ? problem_ : "libtiff cannot decode it";
  }

 private:
  bool is_old_jpeg() const { return index_.format(id_).compression == Compression::kOldJpeg; }

  void open() {
    const PageFormat& format = index_.format(id_);
    const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(
        TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
    if (!options) throw std::bad_alloc();
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), on_report, this);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), on_report, this);
    TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(),
                                        4 * format.chunk_height * format.row_bytes() + (64 << 20));
    // No mapping, no chopping of strips, and tables only on demand.
    tiff_.reset(TIFFClientOpenExt("page", "rmcO", this, on_read, on_write, on_seek, on_close,
                                  on_size, nullptr, nullptr, options.get()));
    if (!tiff_) return;
    if (format.compression == Compression::kJpeg && format.photometric == PHOTOMETRIC_YCBCR) {
      TIFFSetField(tiff_.get(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    }
    if (is_old_jpeg()) return;  // Its chunks may be subsampled.
    const std::uint64_t size =
        format.tiled ? TIFFTileSize64(tiff_.get()) : TIFFStripSize64(tiff_.get());
    if (std::cmp_not_equal(size, format.chunk_height * format.row_bytes())) {
      problem_ = "its tags contradict each other";
      tiff_.reset();
    }
  }

  void point_header_at_page(std::span<std::byte> bytes) const {
    const std::int64_t word = big_tiff_ ? 8 : 4;
    const bool big_endian = index_.format(id_).big_endian;
    for (std::int64_t at = std::max(position_, word);
         at < std::min(2 * word, position_ + std::ssize(bytes)); ++at) {
      const std::int64_t digit = big_endian ? 2 * word - 1 - at : at - word;
      bytes[at - position_] = static_cast<std::byte>(index_.page(id_).directory >> 8 * digit);
    }
  }

  static tmsize_t on_read(thandle_t opaque, void* buffer, tmsize_t wanted) {
    auto& self = *static_cast<Handle*>(opaque);
    const auto size = static_cast<std::int64_t>(on_size(opaque));
    if (self.position_ < 0 || self.position_ >= size || wanted < 0) return 0;
    const std::span bytes(static_cast<std::byte*>(buffer), std::min(wanted, size - self.position_));
    try {
      self.index_.files().read(self.index_.page(self.id_).file, self.position_, bytes);
    } catch (...) {
      // It must not unwind through C.
      self.failure_ = std::current_exception();
      return -1;
    }
    if (self.position_ == 0 && bytes.size() >= 4) {
      self.big_tiff_ = (bytes[2] | bytes[3]) == std::byte{TIFF_VERSION_BIG};
    }
    self.point_header_at_page(bytes);
    self.position_ += std::ssize(bytes);
    return std::ssize(bytes);
  }

  static toff_t on_seek(thandle_t opaque, toff_t offset, int whence) {
    auto& self = *static_cast<Handle*>(opaque);
    if (whence == SEEK_CUR) offset += static_cast<toff_t>(self.position_);
    if (whence == SEEK_END) offset += on_size(opaque);
    self.position_ = static_cast<std::int64_t>(offset);
    return offset;
  }

  static toff_t on_size(thandle_t opaque) {
    const auto& self = *static_cast<Handle*>(opaque);
    return self.index_.files().size(self.index_.page(self.id_).file);
  }

  static tmsize_t on_write(thandle_t /*opaque*/, void* /*buffer*/, tmsize_t /*size*/) { return -1; }
  static int on_close(thandle_t /*opaque*/) { return 0; }

  /// The JPEG and fax decoders report damage as a mere warning and make up the pixels, so every
  /// report counts unless it is known to be harmless.
  static int on_report(TIFF* /*tiff*/, void* opaque, const char* /*module*/, const char* format,
                       va_list arguments) {
    constexpr std::array kHarmless{"Old-style LZW",         "JPEG strip size exceeds",
                                   "progressive mode",      "Improper JPEG sampling factors",
                                   "unknown JFIF revision", "troublesome old-style JPEG"};
    std::array<char, 256> buffer{};
    std::vsnprintf(buffer.data(), buffer.size(), format, arguments);
    std::string text = buffer.data();
    const auto mentions = [&](const char* words) { return text.find(words) != std::string::npos; };
    auto& self = *static_cast<Handle*>(opaque);
    // While opening, the last report is the fatal one.
    if (!self.tiff_ || (self.problem_.empty() && std::ranges::none_of(kHarmless, mentions))) {
      std::ranges::replace(text, '\n', ' ');
      self.problem_ = std::move(text);
    }
    return 1;
  }

  const PageIndex& index_;
  PageId id_;
  std::int64_t position_ = 0;
  bool big_tiff_ = false;
  std::string problem_;
  std::exception_ptr failure_;
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_{nullptr, TIFFClose};
};

LibtiffDecoder::LibtiffDecoder(std::shared_ptr<const PageIndex> index) : index_(std::move(index)) {}

LibtiffDecoder::~LibtiffDecoder() = default;

std::unique_ptr<LibtiffDecoder::Handle> LibtiffDecoder::take_handle(PageId page) const {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(idle_, page, &Handle::page);
  if (found == idle_.end()) {
    // One out for each one in, so there are never more handles than threads decoding at once.
    if (!idle_.empty()) idle_.erase(idle_.begin());
    return std::make_unique<Handle>(*index_, page);
  }
  std::unique_ptr<Handle> handle = std::move(*found);
  idle_.erase(found);
  return handle;
}

std::string LibtiffDecoder::decode(PageId page, std::int64_t chunk, std::span<std::byte> stored,
                                   std::span<std::byte> samples) const {
  std::unique_ptr<Handle> handle = take_handle(page);
  std::string problem = handle->decode(chunk, stored, samples);
  if (problem.empty()) {
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(handle));
  }
  return problem;
}

}  // namespace restride::tiff
