#include "formats/naming/sequences.h"

#include <algorithm>

namespace restride::naming {
namespace {

/// Where a point and digits end, if they start at `at`.
std::size_t skip_decimals(std::string_view text, std::size_t at) {
  if (at >= text.size() || text[at] != '.') return at;
  const std::size_t digits = count_digits(text, at + 1);
  return digits > 0 ? at + 1 + digits : at;
}

bool has_point(std::string_view number) { return number.find('.') != kNowhere; }

/// Decimals are written at one width or with no zero at the end, so 1.370 beside 1.70 is not one.
bool has_ragged_zeros(const std::vector<std::string_view>& numbers) {
  const auto width = [](std::string_view number) {
    return has_point(number) ? number.size() - number.find('.') - 1 : 0;
  };
  const std::size_t first = width(numbers[0]);
  return std::ranges::any_of(numbers, [&](auto number) { return width(number) != first; }) &&
         std::ranges::any_of(
             numbers, [&](auto number) { return width(number) > 1 && number.back() == '0'; });
}

/// A field read as one value and, if it has points, also as the integers on either side.
struct FieldReadings {
  Counter value;
  Counter whole;
  Counter fraction;
  bool has_points = false;
  /// Its integers are all that the names would show without signs and decimals.
  bool is_plain = true;
  enum class Choice { kValue, kIntegers, kOpen } choice = Choice::kValue;
  /// Only an even step says that these are decimals.
  bool needs_decimals = false;

  FieldReadings(const Field& field, bool is_strict) {
    const std::vector<std::string_view>& texts = field.spellings.texts();
    value = count_numbers(field.ids, texts, NumberPart::kValue);
    const bool is_signed = has_signs(texts);
    const auto points = static_cast<std::size_t>(std::ranges::count_if(texts, has_point));
    is_plain = !is_signed && (points == 0 || points == texts.size());
    has_points = points > 0;
    if (!has_points || is_signed) return;
    whole = count_numbers(field.ids, texts, NumberPart::kWhole);
    fraction = count_numbers(field.ids, texts, NumberPart::kFraction);
    choose(is_strict, texts);
  }

  bool can_be_integers() const { return !whole.ranks.empty(); }

 private:
  void choose(bool is_strict, const std::vector<std::string_view>& texts) {
    const std::size_t spellings = texts.size();
    const Counters pair{&whole, &fraction};
    std::vector<std::uint32_t> order = sort_by(pair, whole.ranks.size());
    const auto is_repeat = [&](std::uint32_t one, std::uint32_t other) {
      return whole.ranks[one] == whole.ranks[other] && fraction.ranks[one] == fraction.ranks[other];
    };
    order.erase(std::unique(order.begin(), order.end(), is_repeat), order.end());
    // As decimals 1.1 is 1.10, and as integers 1.08 is 1.8.
    const bool are_distinct = value.size() == spellings;
    const bool agree = order.size() == value.size() &&
                       std::ranges::is_sorted(order, {}, [&](auto at) { return value.ranks[at]; });
    const bool even_integers = order.size() >= value.size() && !find_break(pair, order);
    const bool even_decimals = are_distinct && value.is_even();
    const bool counts_with_skips = whole.size() == 1 && fraction.step == 1 &&
                                   fraction.span <= 1.25 * static_cast<double>(fraction.size());
    const bool only_integers = !agree && !even_decimals && order.size() == spellings &&
                               (!are_distinct || counts_with_skips || has_ragged_zeros(texts));
    if (only_integers || (even_integers && (!even_decimals || agree || fraction.step == 1))) {
      choice = Choice::kIntegers;
    } else if (even_decimals || (!is_strict && are_distinct && is_nearly_even())) {
      needs_decimals = !agree;
    } else if (!agree) {
      choice = Choice::kOpen;
    }
  }

  bool is_nearly_even() const {
    return 4 * std::ranges::count(value.steps, 1.0) > 3 * std::ssize(value.steps);
  }
};

using Choice = FieldReadings::Choice;

/// The counters that vary, with the fields that `is_split` accepts as two integers.
template <typename IsSplit>
Counters counters_of(const std::vector<FieldReadings>& fields, IsSplit is_split) {
  Counters counters;
  for (const FieldReadings& field : fields) {
    if (field.can_be_integers() && is_split(field)) {
      counters.insert(counters.end(), {&field.whole, &field.fraction});
    } else {
      counters.push_back(&field.value);
    }
  }
  std::erase_if(counters, [](const Counter* counter) { return counter->size() < 2; });
  return counters;
}

std::optional<std::size_t> find_gap(const Counters& counters,
                                    const std::vector<std::uint32_t>& order) {
  // A running number may come with others that just go along, such as a time or an angle.
  const auto files = static_cast<double>(order.size());
  std::optional<std::size_t> gap;
  double combinations = 1;
  for (const Counter* counter : counters) {
    combinations *= static_cast<double>(counter->size());
    if (counter->size() != order.size()) continue;
    const auto found = find_break({counter}, order);
    if (!found) return std::nullopt;
    if (!gap && counter->span <= 2 * files) gap = found;
  }
  if (gap) return gap;
  // Numbers that fill too little of their grid, such as those of a clock, count nothing.
  return combinations < 2 * files ? find_break(counters, order) : std::nullopt;
}

/// The integer that has another value in each file, in even steps. Null if two contradict.
const Counter* find_running_number(const std::vector<FieldReadings>& fields, std::size_t files) {
  Counters running;
  for (const FieldReadings& field : fields) {
    if (!field.has_points && field.value.size() == files && field.value.is_even()) {
      running.push_back(&field.value);
    }
  }
  const auto is_coarse = [](const Counter* counter) { return counter->step != 1; };
  if (!std::ranges::all_of(running, is_coarse)) std::erase_if(running, is_coarse);
  const bool agree = std::ranges::all_of(
      running, [&](const Counter* counter) { return counter->ranks == running[0]->ranks; });
  return agree && !running.empty() ? running[0] : nullptr;
}

}  // namespace

void split_at_numbers(std::string_view stem, std::vector<std::string_view>& pieces) {
  pieces.clear();
  std::size_t text = 0;
  for (std::size_t at = 0; at < stem.size(); ++at) {
    if (!is_digit(stem[at])) continue;
    std::size_t start = at;
    while (start > text && (stem[start - 1] == '-' || stem[start - 1] == '+')) --start;
    std::size_t end = at + count_digits(stem, at);
    // A date or a version, such as 2024.1.15, has no decimals.
    const bool follows_number = text > 0 && at == text + 1 && stem[text] == '.';
    const std::size_t decimals_end = skip_decimals(stem, end);
    if (!follows_number && skip_decimals(stem, decimals_end) == decimals_end) end = decimals_end;
    pieces.push_back(stem.substr(text, start - text));
    pieces.push_back(stem.substr(start, end - start));
    at = text = end;
  }
  pieces.push_back(stem.substr(text));
}

std::vector<std::string_view>& NameSplitter::split(std::string_view name) {
  std::string_view stem = without_extension(name);
  if (find_guid(stem) != kNowhere) stem = masked_ = mask_guids(stem);
  split_at_numbers(stem, pieces_);
  return pieces_;
}

std::vector<Sequence> find_sequences(std::span<const std::string_view> names) {
  std::vector<Sequence> sequences;
  Spellings outlines;
  std::string outline;
  NameSplitter splitter;
  for (std::uint32_t name = 0; name < names.size(); ++name) {
    const std::vector<std::string_view>& pieces = splitter.split(names[name]);
    outline.resize(names[name].size() + 1);
    char* end = outline.data();
    for (std::size_t piece = 0; piece < pieces.size(); piece += 2) {
      for (const char letter : pieces[piece]) {
        if (letter != kGuidMark) *end++ = to_lower(letter);
      }
      *end++ = '\0';
    }
    const std::uint32_t number = outlines.add({outline.data(), end});
    if (number == sequences.size()) sequences.emplace_back().numbers.resize(pieces.size() / 2);
    Sequence& sequence = sequences[number];
    sequence.members.push_back(name);
    for (std::size_t field = 0; field < sequence.numbers.size(); ++field) {
      sequence.numbers[field].add(pieces[2 * field + 1]);
    }
  }
  return sequences;
}

bool rules_its_folder(const Sequence& sequence, std::span<const std::string_view> names) {
  if (2 * sequence.members.size() <= names.size()) return false;
  Spellings outlines;
  std::vector<std::size_t> counts;
  std::string outline;
  for (const std::uint32_t member : sequence.members) {
    outline.clear();
    for (const char letter : without_extension(names[member])) {
      if (!is_digit(letter)) {
        outline += to_lower(letter);
      } else if (!outline.ends_with('0')) {
        if (outline.ends_with('-')) outline.pop_back();
        outline += '0';
      }
    }
    const std::uint32_t number = outlines.add(outline);
    counts.resize(outlines.texts().size());
    if (2 * ++counts[number] > names.size()) return true;
  }
  return false;
}

Reading read_numbers(const Sequence& sequence, bool is_strict) {
  const std::size_t files = sequence.members.size();
  if (files < 2 || sequence.numbers.empty()) return {.order = sequence.members};
  std::vector<FieldReadings> fields;
  fields.reserve(sequence.numbers.size());
  for (const Field& field : sequence.numbers) fields.emplace_back(field, is_strict);
  const Counters counters =
      counters_of(fields, [](const auto& field) { return field.choice == Choice::kIntegers; });
  const Counter* running = find_running_number(fields, files);
  Reading reading{.order = sort_by(counters, files), .has_running_number = running != nullptr};
  reading.gap = find_gap(counters, reading.order);

  const Counters cautious =
      counters_of(fields, [](const auto& field) { return field.choice != Choice::kValue; });
  reading.is_ambiguous = cautious != counters && sort_by(cautious, files) != reading.order;
  // With decimals that keep the integers' order, the integers' verdict stands as well.
  const Counters integers = counters_of(fields, [](const auto&) { return true; });
  bool integers_have_gap = false;
  if (integers != counters && std::ranges::all_of(fields, [](const FieldReadings& field) {
        return field.is_plain && !field.needs_decimals;
      })) {
    integers_have_gap = find_gap(integers, reading.order).has_value();
    reading.is_slight_gap = !integers_have_gap;
    const auto has_a_step = [](const Counter* counter) { return counter->is_even_but_for_skips(); };
    if (!integers_have_gap && std::ranges::none_of(counters, has_a_step)) reading.gap.reset();
  }
  const bool is_mixed = !std::ranges::all_of(fields, &FieldReadings::is_plain);
  if (running != nullptr &&
      (reading.is_ambiguous || (is_strict && (reading.gap || integers_have_gap || is_mixed)))) {
    reading = {.order = sort_by({running}, files), .has_running_number = true};
  }
  if (reading.gap) {
    reading.repeats = std::ranges::all_of(counters, [&](const Counter* counter) {
      return counter->ranks[reading.order[*reading.gap]] ==
             counter->ranks[reading.order[*reading.gap - 1]];
    });
  }
  for (std::uint32_t& member : reading.order) member = sequence.members[member];
  return reading;
}

}  // namespace restride::naming
