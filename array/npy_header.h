#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "restride/info.h"

namespace restride {

/// What precedes the values in a .npy file of version 1.0. For a 1-D array its length does not
/// depend on the extent, so it can be written last.
std::string npy_header(const ArrayInfo& array);

/// The same for NumPy's type code `descr`, such as "<u2" or "|S3".
std::string npy_header(std::string_view descr, std::span<const std::int64_t> shape, Layout layout);

inline std::span<const std::byte> bytes_of(std::string_view text) {
  return std::as_bytes(std::span(text));
}

}  // namespace restride
