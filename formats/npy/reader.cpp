// NumPy's .npy: a Python dictionary, and then the array.

#include <algorithm>

#include "base/box.h"
#include "base/dtype.h"
#include "base/fail.h"
#include "base/heap_bytes.h"
#include "base/literal.h"
#include "base/text.h"
#include "formats/array_source.h"
#include "formats/read_ahead.h"

namespace restride {
namespace {

struct NpyArray {
  SeriesInfo info;
  bool column_major = false;
  RowRun run;

  bool stacks_with(const NpyArray& other) const {
    return info.dtype == other.info.dtype && info.shape == other.info.shape &&
           column_major == other.column_major;
  }
};

struct NpyHeader {
  std::string dictionary;
  std::int64_t end = 0;
};

NpyHeader read_npy_header(const Opening& opening, std::int64_t file) {
  const std::string& path = opening.files->path(file);
  const std::int64_t size = opening.files->size(file);
  const std::shared_ptr<const File> opened = opening.files->open(file);
  std::string text;
  const auto read_to = [&](std::int64_t end) {
    if (end > size) fail(ErrorCode::kBadData, "{} is truncated: it ends inside its header", path);
    if (end <= std::ssize(text)) return;
    text.resize(end);
    opened->read_at(0, std::as_writable_bytes(std::span(text)));
  };
  if (size == 0) fail(ErrorCode::kBadData, "{} is empty", path);
  // NumPy's own headers are 128 bytes long for all but the longest shapes.
  read_to(std::min<std::int64_t>(size, 128));
  if (!kNpyMagic.starts_with(std::string_view(text).substr(0, kNpyMagic.size()))) {
    fail(ErrorCode::kBadData, "{} is not a .npy file", path);
  }
  read_to(8);
  const int version = static_cast<unsigned char>(text[6]);
  if (version < 1 || version > 3) {
    fail(ErrorCode::kUnsupported, "{} is .npy version {}; versions 1 to 3 are read", path, version);
  }
  const std::int64_t start = version == 1 ? 10 : 12;
  read_to(start);
  std::int64_t length = 0;
  for (std::int64_t at = start; at-- > 8;)
    length = length << 8 | static_cast<unsigned char>(text[at]);
  check_metadata_size(length, path, opening.limits);
  read_to(start + length);
  return {text.substr(start, length), start + length};
}

DType parse_descr(std::string_view descr, const std::string& path) {
  const std::string_view code =
      descr.substr(std::min(descr.find_first_not_of("<>|="), descr.size()));
  if (code == "b1" || code == "?") return DType::kUint8;
  if (code.size() == 2) {
    if (const auto dtype = find_dtype(code[0], code[1] - '0')) return *dtype;
  }
  fail(ErrorCode::kUnsupported,
       "{} holds the type {:.60}; only booleans, integers and floats of up to 64 bits are read",
       path, descr);
}

/// Checks that the file holds the whole array, or shortens the array to its whole frames.
void fit_to_file(Opening& opening, const std::string& path, std::int64_t available,
                 NpyArray& array) {
  std::vector<std::int64_t>& shape = array.info.shape;
  const std::int64_t needed = checked_product(volume(shape), size_of(array.info.dtype));
  if (available > needed) {
    opening.warnings.add("{} goes on for {} after its array", path,
                         format_bytes(available - needed));
  }
  if (available >= needed) return;
  const std::int64_t whole = available / (needed / shape[0]);
  if (!opening.options.salvage || array.column_major || shape.size() < 3 || whole == 0) {
    fail(ErrorCode::kBadData, "{} is truncated: {} needs {} bytes, and it has {}", path,
         format_shape(shape), needed, available);
  }
  opening.warnings.add("{} is truncated: salvaged {} of {} along I", path, whole, shape[0]);
  shape[0] = whole;
}

NpyArray read_npy(Opening& opening, std::int64_t file) {
  const std::string& path = opening.files->path(file);
  const NpyHeader header = read_npy_header(opening, file);
  const auto descr = dictionary_value(header.dictionary, "descr");
  const auto order = dictionary_value(header.dictionary, "fortran_order");
  const auto shape = to_shape(dictionary_value(header.dictionary, "shape").value_or(""));
  if (!descr || !shape || (order != "True" && order != "False")) {
    fail(ErrorCode::kBadData, "{} has a damaged .npy header", path);
  }
  if (shape->empty()) fail(ErrorCode::kUnsupported, "{} holds a scalar, not an array", path);
  check_rank(shape->size(), path);
  // Even beside an extent of 0, the others must be sizes that can be multiplied.
  std::int64_t bound = 8;
  for (const std::int64_t extent : *shape)
    bound = checked_product(bound, std::max<std::int64_t>(extent, 1));

  NpyArray array{describe_array(parse_descr(*descr, path), *shape),
                 order == "True" && shape->size() > 1};
  fit_to_file(opening, path, opening.files->size(file) - header.end, array);
  const std::int64_t element_size = size_of(array.info.dtype);
  const std::int64_t columns = array.column_major ? shape->front() : shape->back();
  array.run = {file, header.end, columns == 0 ? 0 : volume(array.info.shape) / columns,
               columns * element_size, descr->starts_with('>') && element_size > 1};
  return array;
}

std::shared_ptr<const Source> stack_arrays(const Opening& opening,
                                           const std::vector<NpyArray>& arrays) {
  const NpyArray& first = arrays[0];
  std::vector<std::int64_t> shape = first.info.shape;
  shape.insert(shape.begin(), std::ssize(arrays));
  SeriesInfo info = describe_array(first.info.dtype, shape);
  info.axes[0] = 'I';
  std::vector<RowRun> runs;
  runs.reserve(arrays.size());
  for (const NpyArray& array : arrays) runs.push_back(array.run);
  const StoredOrder order{.column_major = first.column_major,
                          .outer_axes = first.column_major ? 1 : 0};
  return make_array_source(opening.files, std::move(info), order, std::move(runs));
}

}  // namespace

Dataset open_npy_files(Opening& opening) {
  if (opening.options.join != 0) {
    fail(ErrorCode::kInvalidRequest, "--join needs labelled axes, which .npy files do not have");
  }
  std::vector<NpyArray> arrays = read_each_input(opening, read_npy);
  for (std::int64_t file = 0; file < std::ssize(arrays); ++file) arrays[file].run.file = file;
  Dataset dataset{.info = {.dialect = "npy"},
                  .index_bytes = allocated_bytes(arrays.size() * sizeof(RowRun))};
  const bool stacked = arrays.size() > 1 && arrays[0].info.shape.size() < kMaxRank &&
                       std::ranges::all_of(arrays, [&](const NpyArray& array) {
                         return array.stacks_with(arrays[0]);
                       });
  if (stacked) {
    dataset.series.push_back(stack_arrays(opening, arrays));
    dataset.info.series.push_back(dataset.series[0]->info());
  }
  for (NpyArray& array : arrays) {
    if (arrays.size() > 1) array.info.name = base_name(opening.files->path(array.run.file));
    // Otherwise the list of series would not show why the files do not stack.
    if (array.column_major != arrays[0].column_major) {
      array.info.name += array.column_major ? ", in Fortran order" : ", in C order";
    }
    if (!stacked) dataset.info.series.push_back(array.info);
    dataset.items.push_back({std::ssize(dataset.series), ItemRef::kWholeSeries});
    dataset.series.push_back(make_array_source(opening.files, std::move(array.info),
                                               {.column_major = array.column_major}, {array.run}));
  }
  return dataset;
}

}  // namespace restride
