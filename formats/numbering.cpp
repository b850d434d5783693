#include "formats/numbering.h"

#include <algorithm>
#include <limits>
#include <map>
#include <optional>

#include "base/fail.h"
#include "base/literal.h"
#include "store/paths.h"

namespace restride {
namespace {

using Numbers = std::vector<std::int64_t>;

struct NumberedName {
  Numbers numbers;
  std::string_view path;

  auto operator<=>(const NumberedName&) const = default;
};
using Sequence = std::vector<NumberedName>;

/// Groups the files by what is left of their names without numbers, case and extension.
std::map<std::string, Sequence> group_by_pattern(const std::vector<std::string>& paths) {
  std::map<std::string, Sequence> groups;
  for (const std::string& path : paths) {
    std::string_view stem = base_name(path);
    stem = stem.substr(0, stem.rfind('.'));
    std::string pattern;
    Numbers numbers;
    while (!stem.empty()) {
      if (is_digit(stem[0])) {
        numbers.push_back(to_integer(take_digits(stem)).value_or(0));
        pattern += '/';
      } else {
        pattern += to_lower(stem[0]);
        stem.remove_prefix(1);
      }
    }
    groups[pattern].push_back({std::move(numbers), path});
  }
  return groups;
}

/// One of the numbers in a sequence's names.
struct Counter {
  std::size_t field = 0;
  std::int64_t first = 0;
  std::int64_t last = 0;
  std::size_t distinct = 0;
  /// The smallest difference between two of its values.
  std::int64_t step = std::numeric_limits<std::int64_t>::max();
};

/// The numbers that vary.
std::vector<Counter> find_counters(const Sequence& names) {
  std::vector<Counter> counters;
  for (std::size_t field = 0; field < names[0].numbers.size(); ++field) {
    Numbers values;
    for (const NumberedName& name : names) values.push_back(name.numbers[field]);
    std::ranges::sort(values);
    values.erase(std::unique(values.begin(), values.end()), values.end());
    Counter counter{field, values.front(), values.back(), values.size()};
    for (std::size_t index = 1; index < values.size(); ++index) {
      counter.step = std::min(counter.step, values[index] - values[index - 1]);
    }
    if (counter.distinct > 1) counters.push_back(counter);
  }
  return counters;
}

/// Whether `next` follows `previous` when the counters turn like an odometer's wheels.
bool follows(const Numbers& previous, const Numbers& next, const std::vector<Counter>& counters) {
  bool carry = true;
  for (std::size_t index = counters.size(); index-- > 0;) {
    const Counter& counter = counters[index];
    const std::int64_t value = previous[counter.field];
    const bool wraps = carry && value == counter.last;
    const std::int64_t expected = wraps ? counter.first : value + (carry ? counter.step : 0);
    if (next[counter.field] != expected) return false;
    carry = wraps;
  }
  return !carry;
}

/// The first name that does not follow the one before.
std::optional<std::size_t> find_break(const Sequence& names, const std::vector<Counter>& counters) {
  for (std::size_t index = 1; index < names.size(); ++index) {
    if (!follows(names[index - 1].numbers, names[index].numbers, counters)) return index;
  }
  return std::nullopt;
}

std::optional<std::size_t> find_gap(const Sequence& names) {
  const std::vector<Counter> counters = find_counters(names);
  // A running number may come with others that just go along, such as a time or an angle.
  std::optional<std::size_t> gap;
  double combinations = 1;
  for (const Counter& counter : counters) {
    combinations *= static_cast<double>(counter.distinct);
    if (counter.distinct != names.size()) continue;
    const auto found = find_break(names, {counter});
    if (!found) return std::nullopt;
    const auto steps = static_cast<std::size_t>((counter.last - counter.first) / counter.step);
    if (!gap && steps < 2 * names.size()) gap = found;
  }
  if (gap) return gap;
  // Numbers that fill too little of their grid, such as those of a clock, count nothing.
  const bool is_grid = combinations < 2 * static_cast<double>(names.size());
  return is_grid ? find_break(names, counters) : std::nullopt;
}

void check_strays(const std::map<std::string, Sequence>& groups, const Sequence& sequence) {
  constexpr std::size_t kMostNamed = 5;
  std::string named;
  std::size_t count = 0;
  for (const auto& [pattern, names] : groups) {
    if (&names == &sequence) continue;
    for (const NumberedName& name : names) {
      if (++count <= kMostNamed)
        named += fmt::format("{}{}", count > 1 ? ", " : "", base_name(name.path));
    }
  }
  if (count == 0) return;
  if (count > kMostNamed) named += fmt::format(" and {} more", count - kMostNamed);
  fail(ErrorCode::kAmbiguousInput,
       "{} holds {} outside the sequence {} to {}: pick the files with a glob, or take the folder "
       "as it is with --allow-gaps",
       folder_prefix(sequence[0].path), named, base_name(sequence.front().path),
       base_name(sequence.back().path));
}

}  // namespace

void check_numbering(const std::vector<std::string>& paths) {
  std::map<std::string, Sequence> groups = group_by_pattern(paths);
  for (auto& [pattern, names] : groups) {
    if (names.size() < 2 || 2 * names.size() <= paths.size() || names[0].numbers.empty()) continue;
    std::sort(names.begin(), names.end());
    check_strays(groups, names);
    if (const auto gap = find_gap(names)) {
      const NumberedName& before = names[*gap - 1];
      const NumberedName& after = names[*gap];
      fail(ErrorCode::kAmbiguousInput,
           "the numbering in {} {} between {} and {}: --allow-gaps takes the folder as it is",
           folder_prefix(after.path), before.numbers == after.numbers ? "repeats" : "has a gap",
           base_name(before.path), base_name(after.path));
    }
  }
}

}  // namespace restride
