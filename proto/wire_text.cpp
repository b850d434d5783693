#include "proto/wire_text.h"

#include <cstdint>

namespace restride {
namespace {

constexpr std::size_t kMaxLineBytes = 2000;

bool is_continuation(char byte) { return (static_cast<std::uint8_t>(byte) & 0xC0) == 0x80; }

/// U+EF80 to U+EFFF are EE BE 80 to EE BF BF.
bool starts_with_escape(std::string_view text) {
  return text.size() >= 3 && (text.starts_with("\xEE\xBE") || text.starts_with("\xEE\xBF"));
}

/// The length of the well-formed character that `text` starts with, or 0.
std::size_t character_length(std::string_view text) {
  const auto lead = static_cast<std::uint8_t>(text[0]);
  if (lead < 0x80) return 1;
  const std::size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  if (lead < 0xC2 || lead > 0xF4 || text.size() < length) return 0;
  for (std::size_t index = 1; index < length; ++index) {
    if (!is_continuation(text[index])) return 0;
  }
  const auto second = static_cast<std::uint8_t>(text[1]);
  const bool overlong = (lead == 0xE0 && second < 0xA0) || (lead == 0xF0 && second < 0x90);
  const bool unassignable = (lead == 0xED && second > 0x9F) || (lead == 0xF4 && second > 0x8F);
  return overlong || unassignable ? 0 : length;
}

}  // namespace

std::string to_wire_text(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    const std::size_t length = starts_with_escape(bytes) ? 0 : character_length(bytes);
    if (length > 0) {
      text += bytes.substr(0, length);
      bytes.remove_prefix(length);
      continue;
    }
    const auto byte = static_cast<std::uint8_t>(bytes[0]);
    text += {'\xEE', static_cast<char>(0xBC | (byte >> 6)), static_cast<char>(byte & 0xBF)};
    bytes.remove_prefix(1);
  }
  return text;
}

std::string from_wire_text(std::string_view text) {
  std::string bytes;
  bytes.reserve(text.size());
  while (!text.empty()) {
    const bool escaped = starts_with_escape(text);
    bytes += escaped ? static_cast<char>(((text[1] & 0x03) << 6) | (text[2] & 0x3F)) : text[0];
    text.remove_prefix(escaped ? 3 : 1);
  }
  return bytes;
}

std::string to_wire_line(std::string_view bytes) {
  std::string text = to_wire_text(bytes);
  if (text.size() <= kMaxLineBytes) return text;
  constexpr std::string_view kGap = " ... ";
  std::size_t head_end = kMaxLineBytes * 3 / 4 - kGap.size();
  std::size_t tail_start = text.size() - kMaxLineBytes / 4;
  while (is_continuation(text[head_end])) --head_end;
  while (is_continuation(text[tail_start])) ++tail_start;
  return text.replace(head_end, tail_start - head_end, kGap);
}

}  // namespace restride
