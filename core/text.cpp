#include "core/text.h"

#include <fmt/format.h>

#include <array>

namespace restride {

std::string format_bytes(std::int64_t bytes) {
  constexpr std::array kUnits{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  if (bytes < 1024) return fmt::format("{} bytes", bytes);
  double value = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; value >= 1024; ++unit) value /= 1024;
  return fmt::format("{:.4g} {}", value, kUnits.at(unit));
}

std::string format_shape(std::span<const std::int64_t> shape) {
  return fmt::format("{}", fmt::join(shape, " x "));
}

std::string format_axes(std::string_view axes, std::span<const std::int64_t> shape) {
  return fmt::format("{} ({})", axes, format_shape(shape));
}

}  // namespace restride
