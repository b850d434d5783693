#include "formats/format.h"

#include <fmt/format.h>
#include <strings.h>

#include <vector>

#include "base/fail.h"
#include "formats/flat_writer.h"
#include "formats/hdf5/writer.h"
#include "formats/mat/writer.h"
#include "formats/npz/writer.h"
#include "formats/sink_receiver.h"
#include "formats/staged_output.h"
#include "formats/tiff/writer.h"
#include "formats/zarr/writer.h"

namespace restride {
namespace {

constexpr std::array kFormats{
    Format{.name = "npy",
           .extensions = {".npy"},
           .features = Format::kStream | Format::kEitherLayout,
           .make_receiver = make_npy_writer},
    Format{.name = "raw",
           .extensions = {".raw", ".bin"},
           .features = Format::kStream | Format::kRowAlign | Format::kEitherLayout,
           .make_receiver = make_raw_writer},
    Format{.name = "npz",
           .extensions = {".npz"},
           .features = Format::kName | Format::kSeveralArrays | Format::kEitherLayout,
           .make_receiver = make_npz_writer},
    Format{.name = "mat",
           .extensions = {".mat"},
           .features = Format::kName | Format::kMatVersion,
           .default_order = DefaultOrder::kMatlab,
           .default_layout = Layout::kColumnMajor,
           .make_receiver = make_mat_writer,
           .check_options = check_mat_options,
           .check_array = check_mat_array},
    Format{.name = "h5",
           .extensions = {".h5", ".hdf5"},
           .features = Format::kName,
           .make_receiver = make_h5_writer,
           .check_options = check_h5_options},
    Format{.name = "tif",
           .extensions = {".tif", ".tiff"},
           .features = Format::kCompression,
           .make_receiver = make_plain_tiff_writer,
           .make_sink = make_compressed_tiff_sink,
           .check_options = check_tiff_options,
           .check_array = check_tiff_array},
    Format{.name = "zarr",
           .extensions = {".zarr"},
           .features = Format::kCompression | Format::kChunks,
           .make_sink = make_zarr_sink,
           .check_options = check_zarr_options,
           .check_array = check_zarr_array},
    Format{.name = "ome.zarr",
           .extensions = {".ome.zarr"},
           .features = Format::kCompression | Format::kChunks,
           .default_order = DefaultOrder::kOme,
           .make_sink = make_ome_zarr_sink,
           .check_options = check_zarr_options,
           .check_array = check_ome_zarr_array},
};

/// The names of the formats that have all of `features`.
std::string format_names(unsigned features = 0) {
  std::vector<std::string_view> names;
  for (const Format& format : kFormats) {
    if ((format.features & features) == features) names.push_back(format.name);
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

bool ends_with_in_any_case(std::string_view text, std::string_view end) {
  return text.size() >= end.size() &&
         ::strncasecmp(text.data() + (text.size() - end.size()), end.data(), end.size()) == 0;
}

std::unique_ptr<Sink> box_writer(const OutputOptions& output) {
  return output.format->make_sink == nullptr ? nullptr : output.format->make_sink(output);
}

}  // namespace

std::span<const Format> formats() { return kFormats; }

const Format& format_named(std::string_view name) {
  for (const Format& format : kFormats) {
    if (format.name == name) return format;
  }
  fail(ErrorCode::kInvalidRequest, "unknown format '{}': the formats are {}", name, format_names());
}

const Format& format_of_path(std::string_view path) {
  std::string_view name = path;
  while (name.ends_with('/')) name.remove_suffix(1);
  const Format* found = nullptr;
  std::size_t longest = 0;
  for (const Format& format : kFormats) {
    for (const std::string_view extension : format.extensions) {
      if (extension.size() > longest && ends_with_in_any_case(name, extension)) {
        found = &format;
        longest = extension.size();
      }
    }
  }
  if (found == nullptr) {
    fail(ErrorCode::kInvalidRequest,
         "cannot tell the format from the extension of {}: use --format with one of {}", path,
         format_names());
  }
  return *found;
}

const Format& variant_for_path(const Format& named, std::string_view path) {
  const std::string_view name = path.substr(0, path.find_last_not_of('/') + 1);
  return ends_with_in_any_case(name, named.extensions[0]) ? format_of_path(name) : named;
}

void check_format(const OutputOptions& output, const Request& request) {
  const auto need = [&](bool wanted, Format::Feature feature, std::string_view what) {
    if (wanted && !output.format->has(feature)) {
      fail(ErrorCode::kInvalidRequest, "{} does not work with {} output, only with {}", what,
           output.format->name, format_names(feature));
    }
  };
  const bool is_ragged = request.pack == Packing::kRagged;
  const bool is_csr = request.pack == Packing::kCsr;
  need(is_ragged, Format::kSeveralArrays, "--pack ragged gives three arrays, so it");
  need(is_csr, Format::kSeveralArrays, "--pack csr gives three arrays, so it");
  need(request.row_align != 0, Format::kRowAlign, "--row-align");
  need(!output.name.empty(), Format::kName, "--name");
  need(output.mat_version != MatVersion::kAuto, Format::kMatVersion, "--mat-version");
  need(output.compression != Compression::kDefault && output.compression != Compression::kNone,
       Format::kCompression, "--compression");
  need(output.compression_level != 0, Format::kCompression, "--compression-level");
  need(!output.chunks.empty(), Format::kChunks, "--chunks");
  need(is_stream(output.path), Format::kStream, "writing to standard output or a pipe");
  if (!output.name.empty() && (is_ragged || is_csr)) {
    fail(ErrorCode::kInvalidRequest, "--name does not apply: this packing names its own arrays");
  }
  const Format& format = *output.format;
  if (request.layout != format.default_layout && !format.has(Format::kEitherLayout)) {
    fail(ErrorCode::kInvalidRequest,
         "{} output is always {}-major, so it has no such --layout: arrange the axes with --order",
         format.name, format.default_layout == Layout::kRowMajor ? "row" : "column");
  }
  if (format.check_options != nullptr) format.check_options(output);
}

std::shared_ptr<Sink> open_sink(const OutputOptions& output) {
  if (std::unique_ptr<Sink> sink = box_writer(output)) return sink;
  struct Owner {
    explicit Owner(std::unique_ptr<Receiver> made) : receiver(std::move(made)), sink(*receiver) {}
    std::unique_ptr<Receiver> receiver;
    ReceiverSink sink;
  };
  const auto owner = std::make_shared<Owner>(output.format->make_receiver(output));
  return {owner, &owner->sink};
}

std::unique_ptr<Receiver> open_receiver(const OutputOptions& output) {
  std::unique_ptr<Sink> sink = box_writer(output);
  return sink ? make_sink_receiver(std::move(sink), output) : output.format->make_receiver(output);
}

}  // namespace restride
