#include "base/literal.h"

#include <algorithm>
#include <charconv>

namespace restride {
namespace {

template <typename Number>
std::optional<Number> to_number(std::string_view text) {
  text = trim(text);
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

bool is_quote(char letter) { return letter == '"' || letter == '\''; }

/// Removes and returns one key or value, with all that nests in it, and the mark that ends it.
std::optional<std::string_view> take_literal(std::string_view& text) {
  std::int64_t depth = 0;
  char quote = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (quote != 0) {
      if (letter == '\\') ++at;
      if (letter == quote) quote = 0;
    } else if (is_quote(letter)) {
      quote = letter;
    } else if (depth == 0 && (letter == ',' || letter == ':' || letter == '}')) {
      std::string_view literal = trim(text.substr(0, at));
      text.remove_prefix(at + 1);
      if (literal.size() >= 2 && is_quote(literal[0]))
        literal = literal.substr(1, literal.size() - 2);
      return literal;
    } else if (letter == '(' || letter == '[' || letter == '{') {
      ++depth;
    } else if (letter == ')' || letter == ']' || letter == '}') {
      --depth;
    }
  }
  return std::nullopt;
}

}  // namespace

std::string to_lower(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = to_lower(letter);
  return lower;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view before = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(before.size() + 1, text.size()));
  return before;
}

std::string_view take_digits(std::string_view& text) {
  std::string_view digits = text.substr(0, std::ranges::find_if_not(text, is_digit) - text.begin());
  text.remove_prefix(digits.size());
  while (digits.size() > 1 && digits[0] == '0') digits.remove_prefix(1);
  return digits;
}

std::optional<std::int64_t> to_integer(std::string_view text) {
  return to_number<std::int64_t>(text);
}

std::optional<double> to_real(std::string_view text) { return to_number<double>(text); }

std::optional<std::string_view> dictionary_value(std::string_view dictionary,
                                                 std::string_view key) {
  dictionary = trim(dictionary);
  if (!dictionary.starts_with('{')) return std::nullopt;
  dictionary.remove_prefix(1);
  while (const auto name = take_literal(dictionary)) {
    const auto value = take_literal(dictionary);
    if (!value || *name == key) return value;
  }
  return std::nullopt;
}

std::optional<std::vector<std::int64_t>> to_shape(std::string_view text) {
  text = trim(text);
  const bool bracketed = (text.starts_with('(') && text.ends_with(')')) ||
                         (text.starts_with('[') && text.ends_with(']'));
  if (!bracketed) return std::nullopt;
  std::vector<std::int64_t> shape;
  for (text = trim(text.substr(1, text.size() - 2)); !text.empty();) {
    std::string_view item = trim(take_until(text, ','));
    // Python 2 marks long integers.
    if (item.ends_with('L')) item.remove_suffix(1);
    const auto size = to_integer(item);
    if (!size || *size < 0) return std::nullopt;
    shape.push_back(*size);
  }
  return shape;
}

}  // namespace restride
