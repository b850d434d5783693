#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace restride {

/// "1.5 GiB".
std::string format_bytes(std::int64_t bytes);

/// "5 x 23 x 37".
std::string format_shape(std::span<const std::int64_t> shape);

/// "IYX (5 x 23 x 37)".
std::string format_axes(std::string_view axes, std::span<const std::int64_t> shape);

}  // namespace restride
