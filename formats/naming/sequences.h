#pragma once

// Names that differ only in their numbers, when nothing says what those mean.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/naming/counter.h"
#include "formats/naming/name_text.h"

namespace restride::naming {

/// Sets `pieces` to a name's texts with its numbers between them, so the odd pieces are numbers.
/// Those keep the minuses before them, and their decimals.
void split_at_numbers(std::string_view stem, std::vector<std::string_view>& pieces);

/// Does that without a name's extension, and with its GUIDs masked. The next call ends the result.
class NameSplitter {
 public:
  std::vector<std::string_view>& split(std::string_view name);

 private:
  std::string masked_;
  std::vector<std::string_view> pieces_;
};

/// What some files have in one place of their names.
struct Field {
  /// For each file, into `spellings`.
  std::vector<std::uint32_t> ids;
  Spellings spellings;

  void add(std::string_view text) { ids.push_back(spellings.add(text)); }
};

struct Sequence {
  /// Indices of names, ascending.
  std::vector<std::uint32_t> members;
  std::vector<Field> numbers;
};

/// Groups names by what is left without numbers, GUIDs, case and extension. By first appearance.
std::vector<Sequence> find_sequences(std::span<const std::string_view> names);

/// Whether the sequence is more than half of the names even if GUIDs and points count as
/// text. Only then is a fault in a folder an error: any other keeps its array, with a warning.
bool rules_its_folder(const Sequence& sequence, std::span<const std::string_view> names);

/// What a sequence's numbers say.
struct Reading {
  /// Indices of names.
  std::vector<std::uint32_t> order;
  /// Integers and decimals give different orders and nothing decides.
  bool is_ambiguous = false;
  /// The place in `order` after a skipped or repeated number.
  std::optional<std::size_t> gap;
  bool repeats = false;
  /// The gap shows only among decimals, whose digits alone would have passed.
  bool is_slight_gap = false;
  /// One number counts through the files, though perhaps not in `order`.
  bool has_running_number = false;
};

/// With `is_strict`, as for a folder, a gap is to be refused. A running number then decides the
/// order instead, if there is one. Otherwise decimals need not be quite even to win.
Reading read_numbers(const Sequence& sequence, bool is_strict);

}  // namespace restride::naming
