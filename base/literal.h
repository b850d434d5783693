#pragma once

// Reading the short texts found in names, headers and descriptions.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace restride {

constexpr bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

constexpr char to_lower(char letter) {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}
std::string to_lower(std::string_view text);

std::string_view trim(std::string_view text);

/// Removes and returns the text before the first `separator`, which it also removes.
std::string_view take_until(std::string_view& text, char separator);

/// Removes the leading digits, and returns them without leading zeros.
std::string_view take_digits(std::string_view& text);

/// These take the whole text, apart from blanks around it.
std::optional<std::int64_t> to_integer(std::string_view text);
std::optional<double> to_real(std::string_view text);

/// The text of a top-level value in a Python or JSON dictionary, without the quotes of a string.
/// A JSON parser would not do: NumPy writes Python, and tifffile's JSON may hold NaN.
std::optional<std::string_view> dictionary_value(std::string_view dictionary, std::string_view key);

/// The sizes in "(5, 23, 37)" or "[5, 23, 37]".
std::optional<std::vector<std::int64_t>> to_shape(std::string_view text);

}  // namespace restride
