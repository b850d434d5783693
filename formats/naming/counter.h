#pragma once

// One place in many names, and how its values count.

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace restride::naming {

/// The values that some files have in one place of their names.
struct Counter {
  /// For each file, which of the distinct values it has, counted in their order.
  std::vector<std::uint32_t> ranks;
  /// For each value, how many steps it lies past the one before, or 0 if that is no whole number.
  /// The first has 1.
  std::vector<double> steps;
  /// The usual difference between neighbouring numbers.
  double step = 1;
  /// How many values there would be from the first to the last, at that step.
  double span = 1;

  std::size_t size() const { return steps.size(); }
  bool is_even() const;
  /// Even, or even but for skips that leave no doubt about the step.
  bool is_even_but_for_skips() const;
};

/// How to read texts such as "-1.25".
enum class NumberPart {
  kValue,        ///< A minus that all have is a separator.
  kSignedValue,  ///< Any minus is a sign.
  kWhole,        ///< The integer before the point.
  kFraction,     ///< The integer after it.
};

/// `ids` has each file's index into `spellings`.
Counter count_numbers(std::span<const std::uint32_t> ids,
                      std::span<const std::string_view> spellings, NumberPart part);
/// In natural order.
Counter count_words(std::span<const std::uint32_t> ids,
                    std::span<const std::string_view> spellings);

/// Whether only some of the numbers have a minus.
bool has_signs(std::span<const std::string_view> spellings);

using Counters = std::vector<const Counter*>;

/// The files by their ranks, the first counter slowest. Ties stay in order.
std::vector<std::uint32_t> sort_by(const Counters& counters, std::size_t files);

/// How many different combinations of the counters' values the files have.
std::size_t count_combinations(const Counters& counters, std::size_t files);

/// The first place in `order` whose file does not follow the one before, when the counters turn
/// like an odometer's wheels.
std::optional<std::size_t> find_break(const Counters& counters,
                                      std::span<const std::uint32_t> order);

}  // namespace restride::naming
