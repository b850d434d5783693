#include "formats/tiff/writer.h"

#include <atomic>
#include <cstring>
#include <optional>

#include "formats/flat_writer.h"
#include "formats/staged_output.h"
#include "formats/tiff/layout.h"

namespace restride {
namespace {

Compressor tiff_compressor(const OutputOptions& options) {
  return {options, Compression::kNone, Compressor::Wrapper::kZlib};
}

/// TIFF's horizontal predictor.
template <typename Sample>
void take_differences(std::span<const std::byte> rows, const TiffPages& pages, std::byte* out) {
  const auto load = [](const std::byte* from) {
    Sample sample = 0;
    std::memcpy(&sample, from, sizeof sample);
    return sample;
  };
  const std::size_t row_bytes = pages.row_bytes;
  const std::size_t pixel_bytes = pages.interleave * sizeof(Sample);
  for (const std::byte* row = rows.data(); row < rows.data() + rows.size(); row += row_bytes) {
    std::memcpy(out, row, pixel_bytes);
    for (std::size_t at = pixel_bytes; at < row_bytes; at += sizeof(Sample)) {
      const auto difference = static_cast<Sample>(load(row + at) - load(row + at - pixel_bytes));
      std::memcpy(out + at, &difference, sizeof difference);
    }
    out += row_bytes;
  }
}

class CompressedTiffSink final : public Sink {
 public:
  explicit CompressedTiffSink(const OutputOptions& options)
      : options_(options), compressor_(tiff_compressor(options)) {}

  SinkNeeds begin(const ResultInfo& result) override {
    array_ = result.arrays.at(0);
    const TiffLayout& layout = layout_.emplace(array_, compressor_);
    layout.write_directories(output_.emplace(options_).file());
    end_ = layout.data_offset();
    strip_bytes_ = layout.rows_per_strip() * layout.pages().row_bytes;
    scratch_bytes_ = compressor_.bound(strip_bytes_) + (layout.has_predictor() ? strip_bytes_ : 0);

    Dims unit = Dims::of(array_.shape);
    const std::size_t columns = layout.pages().first_column_axis;
    for (std::size_t axis = 0; axis < columns; ++axis) {
      unit[axis] = axis + 1 == columns ? layout.rows_per_strip() : 1;
    }
    return {.order = SinkNeeds::Order::kConcurrent, .unit = unit, .scratch_bytes = scratch_bytes_};
  }

  void write(const Block& block) override {
    const auto scratch = std::make_unique_for_overwrite<std::byte[]>(scratch_bytes_);
    const TiffPages& pages = layout_->pages();
    for_each_run(block, array_, [&](std::int64_t offset, std::span<const std::byte> run) {
      for (std::int64_t row = offset / pages.row_bytes; !run.empty();) {
        const std::int64_t rows =
            std::min(layout_->rows_per_strip(), pages.height - row % pages.height);
        write_strip(row, run.first(rows * pages.row_bytes),
                    std::span(scratch.get(), scratch_bytes_));
        run = run.subspan(rows * pages.row_bytes);
        row += rows;
      }
    });
  }

  void finish(const Summary&) override { output_->commit(); }

 private:
  void write_strip(std::int64_t row, std::span<const std::byte> strip,
                   std::span<std::byte> scratch) {
    if (layout_->has_predictor()) {
      const std::int64_t size = size_of(array_.dtype);
      const auto predict = size == 1   ? take_differences<std::uint8_t>
                           : size == 2 ? take_differences<std::uint16_t>
                                       : take_differences<std::uint32_t>;
      predict(strip, layout_->pages(), scratch.data());
      strip = scratch.first(strip.size());
      scratch = scratch.subspan(strip_bytes_);
    }
    const std::span stored = compressor_.compress(strip, scratch);
    const std::int64_t offset = end_.fetch_add(std::ssize(stored));
    output_->file().write_at(offset, stored);
    layout_->record_strip(output_->file(), row, offset, std::ssize(stored));
  }

  OutputOptions options_;
  Compressor compressor_;
  ArrayInfo array_;
  std::optional<TiffLayout> layout_;
  std::int64_t strip_bytes_ = 0;
  std::int64_t scratch_bytes_ = 0;
  std::optional<StagedOutput> output_;
  std::atomic<std::int64_t> end_ = 0;
};

std::int64_t lay_out_plain_tiff(const OutputOptions& options, const StagedOutput& output,
                                const ArrayInfo& array) {
  const TiffLayout layout(array, tiff_compressor(options));
  layout.write_directories(output.file());
  return layout.data_offset();
}

}  // namespace

std::unique_ptr<Receiver> make_plain_tiff_writer(const OutputOptions& options) {
  return make_contiguous_writer(options, lay_out_plain_tiff);
}

std::unique_ptr<Sink> make_compressed_tiff_sink(const OutputOptions& options) {
  if (tiff_compressor(options).codec() == Compression::kNone) return nullptr;
  return std::make_unique<CompressedTiffSink>(options);
}

void check_tiff_options(const OutputOptions& options) { tiff_compressor(options); }

void check_tiff_array(const OutputOptions&, const ArrayInfo& array) {
  const TiffPages pages(array);
}

}  // namespace restride
