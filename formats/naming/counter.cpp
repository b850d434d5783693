#include "formats/naming/counter.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "formats/naming/name_text.h"
#include "store/paths.h"

namespace restride::naming {
namespace {

/// Exact for the 19 digits of a time in nanoseconds.
using Real = long double;

std::size_t count_minuses(std::string_view number) { return std::ranges::count(number, '-'); }

Real digits_value(std::string_view digits) {
  // Longer ones count as equal, where they would overflow.
  constexpr std::size_t kMostDigits = 300;
  Real value = 0;
  for (const char digit : digits.substr(0, kMostDigits)) value = value * 10 + (digit - '0');
  return value;
}

/// Sets the ranks, and returns one id for each.
template <typename Less>
std::vector<std::uint32_t> rank_ids(std::span<const std::uint32_t> ids, std::size_t id_count,
                                    Counter& counter, Less less) {
  std::vector<std::uint32_t> sorted(id_count);
  std::iota(sorted.begin(), sorted.end(), 0);
  if (!std::ranges::is_sorted(sorted, less)) std::ranges::sort(sorted, less);
  std::vector<std::uint32_t> distinct;
  std::vector<std::uint32_t> rank_of(id_count);
  for (const std::uint32_t id : sorted) {
    if (distinct.empty() || less(distinct.back(), id)) distinct.push_back(id);
    rank_of[id] = static_cast<std::uint32_t>(distinct.size() - 1);
  }
  counter.ranks.reserve(ids.size());
  for (const std::uint32_t id : ids) counter.ranks.push_back(rank_of[id]);
  counter.steps.assign(distinct.size(), 1);
  return distinct;
}

/// `resolution` is the last decimal place, or 0 for integers.
void measure_steps(const std::vector<Real>& differences, Real resolution, Counter& counter) {
  std::vector<Real> sorted = differences;
  // Decimals are rounded or measured, so their smallest difference is not their step.
  const auto usual = sorted.begin() + (resolution > 0 ? (std::ssize(sorted) - 1) / 2 : 0);
  std::ranges::nth_element(sorted, usual);
  const Real step = *usual;
  const Real slack = resolution > 0 ? step / 10 : 0;
  const Real rounding = step >= 3.5L * resolution ? 1.01L * resolution : 0;
  counter.step = static_cast<double>(step);
  const Real range = std::accumulate(differences.begin(), differences.end(), 0.0L);
  counter.span = static_cast<double>(std::floor(range / step)) + 1;
  for (std::size_t at = 0; at < differences.size(); ++at) {
    const Real steps = differences[at] == step ? 1 : std::round(differences[at] / step);
    const Real error = std::abs(differences[at] - steps * step);
    counter.steps[at + 1] =
        error <= std::max(slack, steps * rounding) ? static_cast<double>(steps) : 0;
  }
}

}  // namespace

bool Counter::is_even() const { return std::ranges::count(steps, 1.0) == std::ssize(steps); }

bool Counter::is_even_but_for_skips() const {
  if (std::ranges::count(steps, 0.0) > 0) return false;
  return 2 * std::ranges::count(steps, 1.0) > std::ssize(steps) ||
         span <= 2 * static_cast<double>(size());
}

bool has_signs(std::span<const std::string_view> spellings) {
  return std::ranges::any_of(spellings, [&](std::string_view number) {
    return count_minuses(number) != count_minuses(spellings[0]);
  });
}

Counter count_numbers(std::span<const std::uint32_t> ids,
                      std::span<const std::string_view> spellings, NumberPart part) {
  std::size_t separators = part == NumberPart::kSignedValue ? 0 : kNowhere;
  for (const std::string_view number : spellings) {
    separators = std::min(separators, count_minuses(number));
  }
  std::vector<Real> values;
  values.reserve(spellings.size());
  Real resolution = 0;
  for (const std::string_view number : spellings) {
    std::string_view fraction = number.substr(number.find_first_not_of("+-"));
    Real value = digits_value(take_until(fraction, '.'));
    if (part == NumberPart::kFraction) {
      value = digits_value(fraction);
    } else if (part != NumberPart::kWhole) {
      constexpr std::size_t kMostDecimals = 18;
      fraction = fraction.substr(0, std::min(fraction.find_last_not_of('0') + 1, kMostDecimals));
      if (!fraction.empty()) {
        const Real place = std::pow(10.0L, -std::ssize(fraction));
        value += digits_value(fraction) * place;
        resolution = resolution > 0 ? std::min(resolution, place) : place;
      }
      if (count_minuses(number) > separators) value = -value;
    }
    values.push_back(value);
  }
  Counter counter;
  const auto distinct = rank_ids(ids, values.size(), counter, [&](auto left, auto right) {
    return values[left] < values[right];
  });
  std::vector<Real> differences;
  for (std::size_t at = 1; at < distinct.size(); ++at) {
    differences.push_back(values[distinct[at]] - values[distinct[at - 1]]);
  }
  if (!differences.empty()) measure_steps(differences, resolution, counter);
  return counter;
}

Counter count_words(std::span<const std::uint32_t> ids,
                    std::span<const std::string_view> spellings) {
  Counter counter;
  rank_ids(ids, spellings.size(), counter,
           [&](auto left, auto right) { return natural_less(spellings[left], spellings[right]); });
  return counter;
}

std::vector<std::uint32_t> sort_by(const Counters& counters, std::size_t files) {
  std::vector<std::uint32_t> order(files);
  std::iota(order.begin(), order.end(), 0);
  const auto less = [&](std::uint32_t left, std::uint32_t right) {
    for (const Counter* counter : counters) {
      if (counter->ranks[left] != counter->ranks[right]) {
        return counter->ranks[left] < counter->ranks[right];
      }
    }
    return left < right;
  };
  if (!std::ranges::is_sorted(order, less)) std::ranges::sort(order, less);
  return order;
}

std::size_t count_combinations(const Counters& counters, std::size_t files) {
  const std::vector<std::uint32_t> order = sort_by(counters, files);
  std::size_t count = 1;
  for (std::size_t at = 1; at < files; ++at) {
    count += std::ranges::any_of(counters, [&](const Counter* counter) {
      return counter->ranks[order[at]] != counter->ranks[order[at - 1]];
    });
  }
  return count;
}

std::optional<std::size_t> find_break(const Counters& counters,
                                      std::span<const std::uint32_t> order) {
  for (std::size_t at = 1; at < order.size(); ++at) {
    bool carry = true;
    for (std::size_t wheel = counters.size(); wheel-- > 0;) {
      const Counter& counter = *counters[wheel];
      const std::uint32_t previous = counter.ranks[order[at - 1]];
      const std::uint32_t next = counter.ranks[order[at]];
      const std::size_t expected = carry ? (previous + 1) % counter.size() : previous;
      if (next != expected || (carry && counter.steps[next] != 1)) return at;
      carry = carry && next == 0;
    }
    if (carry) return at;
  }
  return std::nullopt;
}

}  // namespace restride::naming
