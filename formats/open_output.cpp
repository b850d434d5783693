#include "formats/open_output.h"

#include <algorithm>

#include "array/summary.h"
#include "base/fail.h"
#include "formats/format.h"
#include "formats/hdf5/writer.h"
#include "formats/templates/name_template.h"
#include "formats/templates/slicing.h"
#include "formats/templates/writer.h"

namespace restride {

std::unique_ptr<Sink> make_sink(const OutputOptions& options) {
  return options.names ? make_template_writer(options) : options.format->make_sink(options);
}

std::unique_ptr<Collection> make_collection(const OutputOptions& options,
                                            std::vector<Image> images) {
  if (options.format->scan_layout != nullptr) {
    fail(ErrorCode::kInvalidRequest,
         "{} output holds one scan: give --series N, or use batch for --series all",
         options.format->name);
  }
  if (options.names) return make_template_collection(options, images);
  if (options.format->make_collection == nullptr) {
    fail(ErrorCode::kInvalidRequest,
         "{} output holds one series: for --series all, write .ome.zarr or .ome.tif, or put "
         "{{series}} in the output's name",
         options.format->name);
  }
  return options.format->make_collection(options, std::move(images));
}

void refuse_existing_output(const OutputOptions& options) {
  try {
    refuse_existing(options);
  } catch (const Error& error) {
    // A preview has no format.
    if (error.code() != ErrorCode::kAlreadyExists || options.format == nullptr) throw;
    if (options.format->name == "h5") {
      refuse_second_dataset(options);
    } else if (!options.name.empty()) {
      fail(ErrorCode::kAlreadyExists,
           "{} already exists, and restride does not add to a file: write another one. --overwrite "
           "would lose every array in it",
           options.path);
    }
    throw;
  }
}

void add_output_warnings(const OutputOptions& options, const ResultInfo& result, Summary& summary) {
  const std::string named = options.names ? options.names->axes() : "";
  for (const char axis : named) {
    if (result.axes.find(axis) != std::string::npos) continue;
    warn_once(fmt::format("{{{0}}} in -o is always 0, since the result {1} has no {0}", axis,
                          result.axes),
              summary.warnings);
  }
  if (options.format->warnings == nullptr) return;
  const ResultInfo stored = named.empty() ? result : Slicing(result, named).first_slice();
  for (std::string& warning : options.format->warnings(options, stored.arrays.at(0))) {
    warn_once(std::move(warning), summary.warnings);
  }
}

}  // namespace restride
