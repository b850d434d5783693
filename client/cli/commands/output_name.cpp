#include "client/cli/commands/output_name.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/fail.h"
#include "base/literal.h"
#include "formats/templates/name_template.h"
#include "store/paths.h"
#include "store/url.h"

namespace restride::cli {
namespace {

/// A counter as another tool spells it.
struct ForeignField {
  std::size_t start = 0;
  std::size_t length = 0;
  /// 0 if it names none.
  char axis = 0;
  std::string_view width;
};

/// "%04d", or "%d" where that starts no word.
std::optional<ForeignField> printf_field(std::string_view name, std::size_t start) {
  const std::size_t end = name.find_first_not_of("0123456789", start + 1);
  if (name[start] != '%' || end == name.npos || name[end] != 'd') return std::nullopt;
  const std::string_view width = name.substr(start + 1, end - start - 1);
  const bool starts_word = end + 1 < name.size() && std::isalpha(name[end + 1] & 0xff) != 0;
  if (starts_word && !width.starts_with('0')) return std::nullopt;
  return ForeignField{start, end + 1 - start, 0, width};
}

/// "{:04d}", "{0:04}" or "{z}".
std::optional<ForeignField> python_field(std::string_view name, std::size_t start) {
  const std::size_t end = name.find('}', start);
  if (name[start] != '{' || end == name.npos) return std::nullopt;
  std::string_view width = name.substr(start + 1, end - start - 1);
  const std::string_view key = take_until(width, ':');
  if (width.ends_with('d')) width.remove_suffix(1);
  const bool is_axis = key.size() == 1 && std::string_view("itzc").find(key[0]) != key.npos;
  const bool is_counter =
      to_integer(width) && (key.empty() || (key.size() == 1 && key[0] >= 'a') || key == "0");
  if (!is_axis && !is_counter) return std::nullopt;
  const char axis = key.empty() || key == "0" ? '\0' : static_cast<char>(key[0] - 'a' + 'A');
  return ForeignField{start, end + 1 - start, axis, width};
}

std::optional<ForeignField> foreign_field(std::string_view path, std::size_t from) {
  for (std::size_t at = from; at < path.size(); ++at) {
    if (at > from && path.substr(at - 1).starts_with("{{")) continue;
    if (const auto field = printf_field(path, at)) return field;
    if (const auto field = python_field(path, at)) return field;
  }
  return std::nullopt;
}

class OutputName {
 public:
  OutputName(const Invocation& invocation, const Route& route)
      : invocation_(invocation), route_(route), path_(output_path(invocation)) {}

  Target target() const {
    if (is_stream(path_)) return make_target(invocation_, path_, format());
    const NameTemplate names(path_);
    if (names.has_series() || invocation_.all_series) refuse_pattern_field(names.folder().size());
    refuse_foreign_field(names.folder().size());
    refuse_folder();
    if (!names.has_fields()) {
      const bool has_escapes = path_.find("{{", names.folder().size()) != std::string::npos;
      return make_target(invocation_, has_escapes ? names.folder() + names.name(0, {}) : path_,
                         format());
    }
    Target target = make_target(invocation_, path_, format());
    if (is_template(names)) {
      target.output.names = std::make_shared<NameTemplate>(path_, target.request.read.series);
    }
    if (target.output.names && is_url(path_)) {
      fail(ErrorCode::kInvalidRequest,
           "-o {} is a name template, and S3 cannot make many files appear together: write them to "
           "a disk, or write one Zarr store",
           path_);
    }
    return target;
  }

 private:
  const Format& format() const {
    if (invocation_.output.format != nullptr) {
      return variant_for_path(*invocation_.output.format, path_);
    }
    const bool has_extension = path_.find('.') != std::string::npos;
    return is_stream(path_) && !has_extension ? format_named("npy") : format_of_path(path_);
  }

  std::string result_axes() const {
    Request request = invocation_.request;
    request.read.series = request.read.series.value_or(0);
    return route_.open(invocation_.inputs)->describe(request).result.axes;
  }

  char slowest_axis() const { return (result_axes() + 'I')[0]; }

  /// In "run{A}.npy" the braces are text, unless the result has an axis A.
  bool is_template(const NameTemplate& names) const {
    return names.is_unmistakable() ||
           names.axes().find_first_of(result_axes()) != std::string::npos;
  }

  void refuse_pattern_field(std::size_t from) const {
    for (const char* field : {"{well}", "{row}", "{col}", "{field}"}) {
      const std::size_t at = path_.find(field, from);
      if (at == std::string::npos || (at > 0 && path_[at - 1] == '{')) continue;
      fail(ErrorCode::kInvalidRequest,
           "-o {} would have {} itself in its names: write {{series}} for one output for each well "
           "and field, which OME outputs record",
           path_, field);
    }
  }

  void refuse_foreign_field(std::size_t from) const {
    const std::optional<ForeignField> field = foreign_field(path_, from);
    if (!field) return;
    const std::string own =
        fmt::format("{{{}{}{}}}", field->axis != 0 ? field->axis : slowest_axis(),
                    field->width.empty() ? "" : ":", field->width);
    fail(ErrorCode::kInvalidRequest,
         "-o {} would be one file with {} in its name: for one output for each index, name the "
         "axis by its capital, as in -o '{}'",
         path_, path_.substr(field->start, field->length),
         std::string(path_).replace(field->start, field->length, own));
  }

  void refuse_folder() const {
    std::error_code ignored;
    if (!path_.ends_with('/') && !std::filesystem::is_directory(path_, ignored)) return;
    const Format* named = invocation_.output.format;
    if (find_format(path_) != nullptr || (named != nullptr && named->name.ends_with("zarr")))
      return;
    const std::string folder = path_.substr(0, path_.find_last_not_of('/') + 1);
    const std::string_view extension = named != nullptr ? named->extensions[0] : ".tif";
    fail(ErrorCode::kInvalidRequest,
         "-o {0} is a folder: for one output for each index write -o '{1}/slice_{{{2}:05}}{3}', "
         "or for a single one -o {1}/stack{3}",
         path_, folder, slowest_axis(), extension);
  }

  const Invocation& invocation_;
  const Route& route_;
  const std::string& path_;
};

std::int64_t count_outputs(const NameTemplate& names, std::span<const ResultInfo> results) {
  std::int64_t count = 0;
  for (const ResultInfo& result : results) {
    std::int64_t slices = 1;
    for (std::size_t at = 0; at < result.axes.size(); ++at) {
      if (names.axes().find(result.axes[at]) != std::string::npos) slices *= result.shape[at];
    }
    count += slices;
  }
  return count;
}

}  // namespace

Target convert_target(const Invocation& invocation, const Route& route) {
  return OutputName(invocation, route).target();
}

std::string format_output(const OutputOptions& output, std::span<const ResultInfo> results) {
  if (!output.names) return output.path;
  const std::int64_t count = count_outputs(*output.names, results);
  return fmt::format("{} ({} output{})", output.path, count, count == 1 ? "" : "s");
}

void warn_of_leftovers(const OutputOptions& output, std::span<const ResultInfo> results,
                       std::vector<std::string>& warnings) {
  if (!output.names || !output.overwrite) return;
  std::int64_t others = -count_outputs(*output.names, results);
  output.names->for_each_existing([&](const std::string&) { ++others; });
  if (others <= 0) return;
  warnings.push_back(fmt::format(
      "{} also fits {} older file{} that this run did not replace: remove what is left over before "
      "reading the folder as one stack",
      output.path, others, others == 1 ? "" : "s"));
}

}  // namespace restride::cli
