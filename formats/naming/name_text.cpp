#include "formats/naming/name_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "store/paths.h"

namespace restride::naming {
namespace {

constexpr std::int64_t kAlphabet = 26;

/// With no branch for each letter, since whether that is a digit is as good as random.
bool starts_with_guid(std::string_view text) {
  constexpr std::string_view kForm = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
  static constexpr auto kForms = [] {
    std::array<char, 256> forms{};
    for (const unsigned char digit : std::string_view("0123456789abcdefABCDEF")) forms[digit] = 'x';
    forms['-'] = '-';
    return forms;
  }();
  if (text.size() < kGuidLength) return false;
  int differences = 0;
  for (std::size_t at = 0; at < kGuidLength; ++at) {
    differences |= kForms[static_cast<unsigned char>(text[at])] ^ kForm[at];
  }
  return differences == 0;
}

}  // namespace

std::size_t find_guid(std::string_view text, std::size_t from) {
  constexpr std::size_t kFirstDash = 8;
  for (std::size_t dash = text.find('-', from + kFirstDash); dash != kNowhere;
       dash = text.find('-', dash + 1)) {
    if (starts_with_guid(text.substr(dash - kFirstDash))) return dash - kFirstDash;
  }
  return kNowhere;
}

std::string mask_guids(std::string_view text) {
  std::string masked;
  for (std::size_t at = find_guid(text); at != kNowhere; at = find_guid(text)) {
    masked.append(text.substr(0, at)) += kGuidMark;
    text.remove_prefix(at + kGuidLength);
  }
  return masked.append(text);
}

std::string_view without_extension(std::string_view path) {
  const std::size_t dot = path.rfind('.');
  if (dot == kNowhere || path.find('/', dot) != kNowhere ||
      dot + 1 + count_digits(path, dot + 1) == path.size()) {
    return path;
  }
  constexpr std::string_view kOme = ".ome";
  const bool is_ome =
      dot >= kOme.size() && equal_ignoring_case(path.substr(dot - kOme.size(), kOme.size()), kOme);
  return path.substr(0, is_ome ? dot - kOme.size() : dot);
}

bool equal_ignoring_case(std::string_view text, std::string_view lower) {
  return std::ranges::equal(text, lower,
                            [](char one, char other) { return to_lower(one) == other; });
}

std::size_t count_digits(std::string_view text, std::size_t at) {
  std::size_t end = at;
  while (end < text.size() && is_digit(text[end])) ++end;
  return end - at;
}

std::string_view take_first_field(std::string_view& text, std::string_view word) {
  if (!equal_ignoring_case(text.substr(0, word.size()), word)) return {};
  const std::string_view digits = text.substr(word.size(), count_digits(text, word.size()));
  if (!digits.empty()) text.remove_prefix(word.size() + digits.size());
  return digits;
}

std::string_view take_last_field(std::string_view& text, std::string_view word) {
  std::size_t start = text.size();
  while (start > 0 && is_digit(text[start - 1])) --start;
  if (start == text.size() || start < word.size() ||
      !equal_ignoring_case(text.substr(start - word.size(), word.size()), word)) {
    return {};
  }
  const std::string_view digits = text.substr(start);
  text = text.substr(0, start - word.size());
  return digits;
}

std::string_view take_last_folder(std::string_view& folders) {
  while (folders.ends_with('/')) folders.remove_suffix(1);
  const std::string_view name = base_name(folders);
  folders.remove_suffix(name.size());
  return name;
}

bool Well::has_letters() const { return row >= 1 && row <= kAlphabet * (kAlphabet + 1); }

std::string Well::numbers() const { return fmt::format("r{}c{}", row, column); }

std::string Well::name() const {
  if (!has_letters()) return numbers();
  std::string letters(1, static_cast<char>('A' + (row - 1) % kAlphabet));
  if (row > kAlphabet) letters.insert(0, 1, static_cast<char>('A' + (row - 1) / kAlphabet - 1));
  return fmt::format("{}{:02}", letters, column);
}

std::optional<std::int64_t> to_row(std::string_view text) {
  if (count_digits(text) == text.size()) return to_integer(text);
  if (text.size() > 2 || !std::ranges::all_of(text, is_letter)) return std::nullopt;
  std::int64_t row = 0;
  for (const char letter : text) row = row * kAlphabet + to_lower(letter) - 'a' + 1;
  return row;
}

std::optional<Well> to_well(std::string_view text) {
  const std::string_view digits = take_last_field(text, "");
  if (digits.empty() || digits.size() > 3) return std::nullopt;
  const std::optional<std::int64_t> row = to_row(text);
  if (!row) return std::nullopt;
  return Well{*row, to_integer(digits).value_or(0)};
}

std::optional<Well> well_of_site(std::string_view text) {
  const std::size_t mark = text.rfind("-Site_");
  if (mark == kNowhere) return std::nullopt;
  text = text.substr(0, mark);
  text.remove_prefix(text.find_last_of("_- ") + 1);
  return to_well(text);
}

std::uint32_t& Spellings::slot_for(std::string_view text) {
  for (std::size_t at = std::hash<std::string_view>()(text);; ++at) {
    std::uint32_t& slot = slots_[at & (slots_.size() - 1)];
    if (slot == 0 || texts_[slot - 1] == text) return slot;
  }
}

std::uint32_t Spellings::look_up(std::string_view text) {
  if (2 * texts_.size() >= slots_.size()) {
    slots_.assign(std::max<std::size_t>(4 * slots_.size(), 4), 0);
    for (std::uint32_t known = 0; known < texts_.size(); ++known)
      slot_for(texts_[known]) = known + 1;
  }
  std::uint32_t& slot = slot_for(text);
  if (slot == 0) {
    if (blocks_.empty() || blocks_.back().capacity() - blocks_.back().size() < text.size()) {
      blocks_.emplace_back().reserve(text.size() + 8 * texts_.size());
    }
    std::vector<char>& block = blocks_.back();
    block.insert(block.end(), text.begin(), text.end());
    texts_.emplace_back(block.data() + block.size() - text.size(), text.size());
    slot = static_cast<std::uint32_t>(texts_.size());
  }
  return slot - 1;
}

std::string list_some(std::span<const std::string> first, std::size_t count) {
  first = first.first(std::min(first.size(), kMostListed));
  const std::string more =
      count > first.size() ? fmt::format(" and {} more", count - first.size()) : "";
  return fmt::format("{}{}", fmt::join(first, ", "), more);
}

}  // namespace restride::naming
