#include "base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>

#include "base/fail.h"

namespace restride {

std::string format_bytes(std::int64_t bytes) {
  constexpr std::array kUnits{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  if (bytes < 1024) return fmt::format("{} bytes", bytes);
  double value = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; value >= 1024; ++unit) value /= 1024;
  return fmt::format("{:.4g} {}", value, kUnits.at(unit));
}

std::int64_t parse_size(std::string_view text) {
  double value = 0;
  const char* const end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), end, value, std::chars_format::fixed);
  std::string unit(rest, end);
  std::ranges::transform(unit, unit.begin(), [](unsigned char c) { return std::toupper(c); });
  if (unit.size() == 3 && unit.ends_with("IB")) unit.resize(1);
  if (unit.ends_with('B')) unit.pop_back();
  const std::size_t power = std::string_view(" KMGTP").find(unit);
  const bool known_unit = unit.size() <= 1 && power != std::string_view::npos;
  if (known_unit) value = std::ldexp(value, 10 * static_cast<int>(power));
  if (error != std::errc() || !known_unit || !(value >= 0 && value <= 0x1p60) ||
      (value != std::floor(value) && (power == 0 || value < 1))) {
    fail(ErrorCode::kInvalidRequest, "'{}' is not a size such as 4096, 512M or 1.5G", text);
  }
  return static_cast<std::int64_t>(value);
}

std::string printable(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte >= 0x80 && byte < 0xa0 && result.ends_with('\xc2')) {
      // Terminals also obey U+0080 to U+009F.
      result.pop_back();
      result += fmt::format("\\xc2\\x{:02x}", byte);
    } else if (byte < 0x20 || byte == 0x7f) {
      result += fmt::format("\\x{:02x}", byte);
    } else {
      result += letter;
    }
  }
  return result;
}

std::string format_shape(std::span<const std::int64_t> shape) {
  return fmt::format("{}", fmt::join(shape, " x "));
}

std::string format_axes(std::string_view axes, std::span<const std::int64_t> shape) {
  return fmt::format("{} ({})", axes, format_shape(shape));
}

}  // namespace restride
