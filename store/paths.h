#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "store/store.h"

namespace restride {

/// What follows the last slash.
std::string_view base_name(std::string_view path);

/// Everything up to and including the last slash.
std::string_view folder_prefix(std::string_view path);

/// Without "." and "..", for telling whether two spellings are one path.
std::string normal_path(const std::string& path);

/// Whether a folder's listing takes this file: it has a TIFF extension and is not hidden.
bool is_tiff_name(std::string_view path);

/// Numbers compare by value and letters without case, so `f2` comes before `F10`.
bool natural_less(std::string_view left, std::string_view right);

/// The files and folders that one INPUT names, in natural order: itself if it exists, or else what
/// it matches as a glob. Throws kNotFound when there are none.
std::vector<std::string> match_input(const Store& files, const std::string& input);

/// The paths of the TIFFs directly inside a folder, in natural order.
std::vector<std::string> tiffs_in(const Store& files, const std::string& folder);

struct ExpandedInputs {
  std::vector<std::string> files;
  /// The TIFFs of each folder among the inputs.
  std::vector<std::vector<std::string>> folders;
};

/// The files that the INPUTs of one stack stand for, in the order to use. Never empty.
ExpandedInputs expand_inputs(const Store& files, const std::vector<std::string>& inputs,
                             bool keep_order);

}  // namespace restride
