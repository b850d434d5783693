#pragma once

// The pieces that file names are made of.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/literal.h"

namespace restride::naming {

inline constexpr std::size_t kNowhere = std::string_view::npos;
inline constexpr std::size_t kGuidLength = 36;

constexpr bool is_letter(char letter) { return to_lower(letter) >= 'a' && to_lower(letter) <= 'z'; }

/// Where the first GUID at or after `from` starts, or kNowhere.
std::size_t find_guid(std::string_view text, std::size_t from = 0);

/// Stands for a GUID in a masked name.
inline constexpr char kGuidMark = '\1';
std::string mask_guids(std::string_view text);

/// Without the extension, `.ome` included. Digits alone are no extension.
std::string_view without_extension(std::string_view path);

bool equal_ignoring_case(std::string_view text, std::string_view lower);

/// How many digits `text` has from `at` on.
std::size_t count_digits(std::string_view text, std::size_t at = 0);

/// These remove `word` and the digits after it from one end of `text`, and return the digits. If
/// they are not there, the result is empty and `text` stays. `word` is lower case, and matches any.
std::string_view take_first_field(std::string_view& text, std::string_view word);
std::string_view take_last_field(std::string_view& text, std::string_view word);

/// Removes the innermost folder from what `folder_prefix` gives, and returns its name.
std::string_view take_last_folder(std::string_view& folders);

struct Well {
  /// From 1, for A.
  std::int64_t row = 0;
  std::int64_t column = 0;

  /// False where rows count from 0, or run past ZZ.
  bool has_letters() const;
  /// "B03", or else "r0c3".
  std::string name() const;
  /// "r2c3".
  std::string numbers() const;
};

/// From 1, for one or two letters or for a number.
std::optional<std::int64_t> to_row(std::string_view text);
/// For "B03", "b3" or "AA12".
std::optional<Well> to_well(std::string_view text);
/// For a text that holds the name that Micro-Manager gives a position on a plate: "B3-Site_0".
std::optional<Well> well_of_site(std::string_view text);

/// Numbers the distinct texts by first appearance.
class Spellings {
 public:
  Spellings() = default;
  /// A copy would point into the original.
  Spellings(Spellings&&) = default;
  Spellings& operator=(Spellings&&) = default;

  std::uint32_t add(std::string_view text) {
    return !texts_.empty() && texts_[last_] == text ? last_ : last_ = look_up(text);
  }
  const std::vector<std::string_view>& texts() const { return texts_; }

 private:
  std::uint32_t look_up(std::string_view text);
  std::uint32_t& slot_for(std::string_view text);

  /// Never grown past their capacity, so that the texts stay put.
  std::vector<std::vector<char>> blocks_;
  std::vector<std::string_view> texts_;
  /// A hash table of numbers plus one. A node for each of 200,000 names would take 20 MB.
  std::vector<std::uint32_t> slots_;
  std::uint32_t last_ = 0;
};

/// The first few of `count` items, as "a, b, c and 4 more".
std::string list_some(std::span<const std::string> first, std::size_t count);
inline constexpr std::size_t kMostListed = 6;

}  // namespace restride::naming
