#include "formats/hdf5/writer.h"

#include "base/fail.h"
#include "base/text.h"
#include "formats/flat_writer.h"
#include "formats/hdf5/layout.h"

namespace restride {

std::unique_ptr<Sink> make_h5_writer(const OutputOptions& options) {
  const std::string path = "/" + options.array_name();
  if (path.ends_with('/') || path.ends_with("/.")) {
    fail(ErrorCode::kInvalidRequest, "--name '{}' is a group, not a dataset such as exchange/data",
         printable(options.name));
  }
  return make_contiguous_writer(
      options, [](const OutputOptions& wanted, const StagedOutput& output, const ArrayInfo& array) {
        return lay_out_hdf5(output, array, {.path = wanted.array_name()});
      });
}

}  // namespace restride
