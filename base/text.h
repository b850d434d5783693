#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace restride {

/// "1.5 GiB".
std::string format_bytes(std::int64_t bytes);

/// The bytes in "4096", "512M", "1.5G" or "2GiB". Units are powers of 1024, in either letter case.
/// Throws kInvalidRequest.
std::int64_t parse_size(std::string_view text);

/// The text with control characters written as `\xNN`, so that it stays one inert line.
std::string printable(std::string_view text);

/// "5 x 23 x 37".
std::string format_shape(std::span<const std::int64_t> shape);

/// "IYX (5 x 23 x 37)".
std::string format_axes(std::string_view axes, std::span<const std::int64_t> shape);

}  // namespace restride
