#include "formats/tiff/writer.h"

#include <tiff.h>

#include <optional>

#include "base/fail.h"
#include "base/text.h"
#include "formats/compression.h"
#include "formats/json_metadata.h"
#include "formats/tiff/writing/file.h"
#include "formats/tiff/writing/imagej_header.h"
#include "formats/tiff/writing/ome_header.h"

namespace restride {
namespace {

using Overflow = TiffLayout::Overflow;

Codec tiff_codec(const OutputOptions& options) {
  refuse_blosc_in_tiff(options);
  return chosen_encoding(options, Codec::kNone).encoding.codec;
}

TiffImage tiff_image(const OutputOptions& options, const ArrayInfo& array,
                     bool may_predict = true) {
  return {array, {array, chosen_encoding(options, Codec::kNone, array.dtype), may_predict}};
}

TiffLayout plain_layout(const OutputOptions& options, const ArrayInfo& array) {
  return {{tiff_image(options, array)},
          {.first_page = {{TIFFTAG_IMAGEDESCRIPTION, ascii(tiff_description(array))}}},
          Overflow::kBigTiff};
}

TiffLayout ome_layout(const OutputOptions& options, const ArrayInfo& array) {
  if (!ome_obstacle(array).empty()) return plain_layout(options, array);
  const Image image{.name = options.image_name, .result = {.arrays = {array}}};
  return {{tiff_image(options, array)}, ome_header({&image, 1}), Overflow::kBigTiff};
}

TiffLayout imagej_layout(const OutputOptions& options, const ArrayInfo& array) {
  // Before 1.53v, ImageJ silently ignores a predictor under Deflate.
  TiffLayout layout({tiff_image(options, array, tiff_codec(options) != Codec::kZlib)},
                    imagej_header(array), Overflow::kOneDirectory);
  if (layout.overflows() && layout.image(0).strips.is_compressed()) {
    fail(ErrorCode::kInvalidRequest,
         "a compressed ImageJ file ends at 4 GiB, which {} of pixels could pass: leave out "
         "--compression, or write .ome.tif",
         format_bytes(array.byte_count));
  }
  return layout;
}

/// The place of a sink's image: a file of its own, or part of a collection's.
class TiffSlot {
 public:
  using LayOut = TiffLayout (*)(const OutputOptions&, const ArrayInfo&);

  TiffSlot(OutputOptions options, LayOut lay_out)
      : options_(std::move(options)), lay_out_(lay_out) {}
  /// The file is there by the time of `open`.
  TiffSlot(OutputOptions options, std::optional<TiffFile>& file, std::size_t image)
      : options_(std::move(options)), shared_(&file), image_(image) {}

  const OutputOptions& options() const { return options_; }
  std::size_t image() const { return image_; }
  TiffFile& file() const { return shared_ != nullptr ? shared_->value() : *own_; }

  /// Throws kInvalidRequest for an array that the file cannot hold.
  TiffStrips strips(const ArrayInfo& array) const {
    return shared_ != nullptr ? tiff_image(options_, array).strips
                              : lay_out_(options_, array).image(0).strips;
  }

  void open(const ArrayInfo& array) {
    if (shared_ == nullptr) own_ = std::make_unique<TiffFile>(options_, lay_out_(options_, array));
    const ArrayInfo& planned = file().layout().image(image_).array;
    if (array.dtype != planned.dtype || array.shape != planned.shape) {
      fail(ErrorCode::kBadData, "image {} changed while {} was being written", image_,
           options_.path);
    }
  }

  void finish() const {
    if (own_) own_->commit();
  }

 private:
  OutputOptions options_;
  LayOut lay_out_ = nullptr;
  std::unique_ptr<TiffFile> own_;
  std::optional<TiffFile>* shared_ = nullptr;
  std::size_t image_ = 0;
};

class PlainTiffWriter final : public ByteSink {
 public:
  explicit PlainTiffWriter(TiffSlot slot) : slot_(std::move(slot)) {}

  SinkNeeds needs(const ResultInfo& result, std::size_t array) const override {
    slot_.strips(result.arrays.at(array));
    return ByteSink::needs(result, array);
  }
  bool accepts_any_order() const override { return true; }
  void open(const ResultInfo& result) override { slot_.open(result.arrays.at(0)); }
  void receive(std::size_t, std::int64_t offset, std::span<const std::byte> bytes) override {
    slot_.file().write_pixels(slot_.image(), offset, bytes);
  }
  void finish(const Summary&) override { slot_.finish(); }

 private:
  TiffSlot slot_;
};

class CompressedTiffWriter final : public Sink {
 public:
  explicit CompressedTiffWriter(TiffSlot slot) : slot_(std::move(slot)) {}

  SinkNeeds needs(const ResultInfo& result, std::size_t array) const override {
    const TiffStrips strips = slot_.strips(result.arrays.at(array));
    return {
        .order = SinkNeeds::Order::kConcurrent, .unit = strips.extent, .encoding = strips.stored};
  }
  void begin(const ResultInfo& result) override { slot_.open(result.arrays.at(0)); }
  void write(const Block& block) override { slot_.file().append_strips(slot_.image(), block); }
  void finish(const Summary&) override { slot_.finish(); }

 private:
  TiffSlot slot_;
};

std::unique_ptr<Sink> tiff_sink(TiffSlot slot) {
  if (tiff_codec(slot.options()) == Codec::kNone) {
    return std::make_unique<PlainTiffWriter>(std::move(slot));
  }
  return std::make_unique<CompressedTiffWriter>(std::move(slot));
}

class OmeTiffCollection final : public Collection {
 public:
  OmeTiffCollection(OutputOptions options, std::vector<Image> images)
      : options_(std::move(options)), images_(std::move(images)) {
    tiff_codec(options_);
    for (const Image& image : images_) {
      const std::string obstacle = ome_obstacle(image.result.arrays.at(0));
      if (obstacle.empty()) continue;
      fail(ErrorCode::kInvalidRequest, "series {}: {}", image.series, obstacle);
    }
  }

  void begin() override {
    std::vector<TiffImage> stored;
    stored.reserve(images_.size());
    for (const Image& image : images_)
      stored.push_back(tiff_image(options_, image.result.arrays[0]));
    file_.emplace(options_, TiffLayout(std::move(stored), ome_header(images_), Overflow::kBigTiff));
  }
  std::unique_ptr<Sink> make_sink(std::size_t image) override {
    return tiff_sink({options_, file_, image});
  }
  void commit() override { file_.value().commit(); }

 private:
  OutputOptions options_;
  std::vector<Image> images_;
  std::optional<TiffFile> file_;
};

}  // namespace

std::unique_ptr<Sink> make_tiff_writer(const OutputOptions& options) {
  return tiff_sink({options, plain_layout});
}

std::unique_ptr<Sink> make_ome_tiff_writer(const OutputOptions& options) {
  return tiff_sink({options, ome_layout});
}

std::unique_ptr<Collection> make_ome_tiff_collection(const OutputOptions& options,
                                                     std::vector<Image> images) {
  return std::make_unique<OmeTiffCollection>(options, std::move(images));
}

std::vector<std::string> ome_tiff_warnings(const OutputOptions&, const ArrayInfo& array) {
  const std::string obstacle = ome_obstacle(array);
  if (obstacle.empty()) return ome_omissions(array);
  return {"the output is plain TIFF, since " + obstacle};
}

std::unique_ptr<Sink> make_imagej_writer(const OutputOptions& options) {
  if (tiff_codec(options) == Codec::kZstd) {
    fail(ErrorCode::kInvalidRequest,
         "most versions of ImageJ cannot open zstd: use --compression deflate, lzw or none");
  }
  return tiff_sink({options, imagej_layout});
}

std::vector<std::string> imagej_warnings(const OutputOptions& options, const ArrayInfo& array) {
  if (!imagej_layout(options, array).overflows()) return {};
  return {
      "past 4 GiB an ImageJ file lists only its first page: ImageJ, tifffile and restride find the "
      "rest, but most other readers need .ome.tif"};
}

}  // namespace restride
