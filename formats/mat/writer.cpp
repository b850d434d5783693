#include "formats/mat/writer.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "array/npy_header.h"
#include "base/box.h"
#include "base/fail.h"
#include "base/text.h"
#include "formats/flat_writer.h"
#include "formats/hdf5/layout.h"
#include "formats/record_fields.h"

namespace restride {
namespace {

// The codes are those of MathWorks' "MAT-File Format".
constexpr int kMiInt8 = 1;
constexpr int kMiInt32 = 5;
constexpr int kMiUint32 = 6;
constexpr int kMiMatrix = 14;

struct MatType {
  DType dtype;
  const char* name;
  int array_class;
  int data_type;
};

const MatType& mat_type(DType dtype) {
  using enum DType;
  static constexpr std::array<MatType, 10> kTypes{{{kFloat64, "double", 6, 9},
                                                   {kFloat32, "single", 7, 7},
                                                   {kInt8, "int8", 8, kMiInt8},
                                                   {kUint8, "uint8", 9, 2},
                                                   {kInt16, "int16", 10, 3},
                                                   {kUint16, "uint16", 11, 4},
                                                   {kInt32, "int32", 12, kMiInt32},
                                                   {kUint32, "uint32", 13, kMiUint32},
                                                   {kInt64, "int64", 14, 12},
                                                   {kUint64, "uint64", 15, 13}}};
  const auto* found = std::ranges::find(kTypes, dtype, &MatType::dtype);
  if (found == kTypes.end()) {
    fail(ErrorCode::kInvalidRequest, "MAT files have no {}: use --dtype float32", name_of(dtype));
  }
  return *found;
}

std::string mat_header(std::string text, int version) {
  text.resize(116, ' ');
  return text + record_fields({{8, 0}, {2, version}}) + "IM";
}

std::string mat_element(int type, std::string bytes) {
  const std::string tag = record_fields({{4, type}, {4, std::ssize(bytes)}});
  bytes.resize(round_up(std::ssize(bytes), 8));
  return tag + bytes;
}

/// What lies between a version 5 variable's tag and its values.
std::string variable_preamble(const OutputOptions& options, const ArrayInfo& array) {
  const MatType& type = mat_type(array.dtype);
  std::string dimensions;
  for (std::size_t axis = 0; axis < std::max<std::size_t>(array.shape.size(), 2); ++axis) {
    dimensions += record_fields({{4, axis < array.shape.size() ? array.shape[axis] : 1}});
  }
  return mat_element(kMiUint32, record_fields({{8, type.array_class}})) +
         mat_element(kMiInt32, dimensions) + mat_element(kMiInt8, options.array_name()) +
         record_fields({{4, type.data_type}, {4, array.byte_count}});
}

std::int64_t variable_bytes(const OutputOptions& options, const ArrayInfo& array) {
  return std::ssize(variable_preamble(options, array)) + round_up(array.byte_count, 8);
}

bool uses_version_5(const OutputOptions& options, const ArrayInfo& array) {
  const bool fits = variable_bytes(options, array) < std::int64_t{1} << 31;
  if (!fits && options.mat_version == MatVersion::k5) {
    fail(ErrorCode::kInvalidRequest,
         "MAT version 5 holds less than 2 GiB, and the result is {}: use --mat-version 7.3",
         format_bytes(array.byte_count));
  }
  return fits && options.mat_version != MatVersion::k73;
}

std::int64_t lay_out_mat(const OutputOptions& options, const StagedOutput& output,
                         const ArrayInfo& array) {
  const std::string origin = "MAT-file, Created by: restride, Axes: " + array.axes;
  if (!uses_version_5(options, array)) {
    const std::int64_t offset =
        lay_out_hdf5(output, array, {options.array_name(), mat_type(array.dtype).name});
    const std::string text = "MATLAB 7.3 " + origin + " HDF5 schema 1.00 .";
    output.file().write_at(0, bytes_of(mat_header(text, 0x200)));
    return offset;
  }
  const std::string head = mat_header("MATLAB 5.0 " + origin, 0x100) +
                           record_fields({{4, kMiMatrix}, {4, variable_bytes(options, array)}}) +
                           variable_preamble(options, array);
  output.file().write_at(0, bytes_of(head));
  const std::string padding(round_up(array.byte_count, 8) - array.byte_count, '\0');
  output.file().write_at(std::ssize(head) + array.byte_count, bytes_of(padding));
  return std::ssize(head);
}

void check_variable_name(const OutputOptions& options) {
  constexpr std::size_t kLongestName = 63;
  constexpr std::string_view kKeywords =
      " break case catch classdef continue else elseif end for function global if otherwise parfor "
      "persistent return spmd switch try while ";
  const std::string name = options.array_name();
  const auto is_allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (name.size() > kLongestName || std::isalpha(static_cast<unsigned char>(name[0])) == 0 ||
      !std::ranges::all_of(name, is_allowed) ||
      kKeywords.find(" " + name + " ") != std::string_view::npos) {
    fail(ErrorCode::kInvalidRequest,
         "--name '{}' is no MATLAB variable name: a letter, then up to {} letters, digits and "
         "underscores, and no keyword",
         printable(name), kLongestName - 1);
  }
}

}  // namespace

std::unique_ptr<Sink> make_mat_writer(const OutputOptions& options) {
  check_variable_name(options);
  return make_contiguous_writer(
      options, lay_out_mat,
      [](const OutputOptions& wanted, const ArrayInfo& array) { uses_version_5(wanted, array); });
}

}  // namespace restride
