#include "formats/naming/layout.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "base/fail.h"
#include "store/paths.h"

namespace restride::naming {
namespace {

struct CountedAxis {
  char letter = 0;
  bool is_loose = false;
  bool may_skip = false;
  Counter counter;
};

template <typename Keep>
Counters counters_where(const std::vector<CountedAxis>& axes, Keep keep) {
  Counters counters;
  for (const CountedAxis& axis : axes) {
    if (keep(axis)) counters.push_back(&axis.counter);
  }
  return counters;
}

/// Drops the loose numbers that only go along with the others, such as a time stamp. One with few
/// values, as in day1_t100 and day2_t050, is an axis even so.
void drop_companions(std::vector<CountedAxis>& axes, const Counter& sites) {
  const std::size_t files = sites.ranks.size();
  const auto is_loose = [](const CountedAxis& axis) { return axis.is_loose; };
  const auto size_of = [](const Counter* counter) { return counter->size(); };
  const auto tell_apart = [&](Counters counters) {
    counters.insert(counters.begin(), &sites);
    return count_combinations(counters, files) == files;
  };
  const Counters loose = counters_where(axes, is_loose);
  const Counters labelled = counters_where(axes, std::not_fn(is_loose));
  if (loose.empty()) return;
  if (!labelled.empty() && tell_apart(labelled) &&
      count_combinations(loose, files) >= std::ranges::max(labelled, {}, size_of)->size()) {
    std::erase_if(axes, is_loose);
    return;
  }
  for (std::size_t at = axes.size(); at-- > 0;) {
    const Counters rest =
        counters_where(axes, [&](const auto& axis) { return &axis != &axes[at]; });
    if (axes[at].is_loose && !rest.empty() && tell_apart(rest) &&
        axes[at].counter.size() >= std::ranges::min(rest, {}, size_of)->size()) {
      axes.erase(axes.begin() + static_cast<std::ptrdiff_t>(at));
    }
  }
}

/// What the acquisitions' names do not share, without the separators at its ends.
std::string_view telling_part(std::string_view name, std::size_t shared) {
  constexpr std::string_view kSeparators = "_-. /";
  name.remove_prefix(std::min(name.find_first_not_of(kSeparators, shared), name.size()));
  return name.substr(0, name.find_last_not_of(kSeparators) + 1);
}

}  // namespace

void LayoutBuilder::add(std::uint32_t file, const Place& place) {
  key_.assign(place.acquisition) += '\0';
  for (const AxisValue& value : place.values) {
    key_ += value.axis;
    key_ += static_cast<char>(value.kind);
  }
  const std::uint32_t number = keys_.add(key_);
  if (number == acquisitions_.size()) {
    Acquisition& added = acquisitions_.emplace_back();
    added.name = place.acquisition;
    for (const AxisValue& value : place.values) added.axes.push_back({value.axis, value.kind});
  }
  Acquisition& acquisition = acquisitions_[number];
  acquisition.files.push_back(file);
  for (std::size_t axis = 0; axis < place.values.size(); ++axis) {
    acquisition.axes[axis].field.add(place.values[axis].text);
  }
  acquisition.sites.add(place.site);
  if (acquisition.sites.ids.back() == acquisition.site_ranks.size()) {
    acquisition.site_ranks.push_back(place.site_rank);
    acquisition.site_wells.push_back(place.well);
  }
  acquisition.channel_names.add(place.channel_name);
}

std::vector<std::int64_t> LayoutBuilder::lay_out(const Acquisition& acquisition, bool allow_gaps,
                                                 std::int64_t most_cells, NamedAxes& axes) {
  using enum AxisValue::Kind;
  std::vector<CountedAxis> counted;
  for (const auto& [letter, kind, field] : acquisition.axes) {
    const std::vector<std::string_view>& texts = field.spellings.texts();
    if (texts.size() < 2) continue;
    const NumberPart part = kind == kSignedNumber ? NumberPart::kSignedValue : NumberPart::kValue;
    counted.push_back({.letter = letter,
                       .is_loose = kind == kLooseNumber,
                       .may_skip = !allow_gaps && (letter == 'T' || letter == 'Z' || letter == 'I'),
                       .counter = kind == kText ? count_words(field.ids, texts)
                                                : count_numbers(field.ids, texts, part)});
    if (counted.back().counter.size() < 2) counted.pop_back();
  }
  const Field& sites = acquisition.sites;
  drop_companions(counted, {sites.ids, std::vector(sites.spellings.texts().size(), 1.0)});

  std::vector<std::int64_t> cells(acquisition.files.size());
  double cell_count = 1;
  for (const auto& [letter, is_loose, may_skip, counter] : counted) {
    std::vector<double> ends(counter.size(), 1);
    if (may_skip && counter.is_even_but_for_skips()) ends = counter.steps;
    if (may_skip && letter != 'I' && (counter.step != 1 || !counter.is_even_but_for_skips())) {
      axes.coarse_axes += letter;
    }
    std::partial_sum(ends.begin(), ends.end(), ends.begin());
    cell_count *= ends.back();
    axes.axes += letter;
    if (cell_count > static_cast<double>(most_cells)) {
      fail(ErrorCode::kLimitExceeded,
           "the names of {} files call for {:.0f} planes or more along {}, past the limit of {}; a "
           "* in --pattern ignores a number, and --allow-gaps closes skips",
           cells.size(), cell_count, axes.axes, most_cells);
    }
    axes.shape.push_back(static_cast<std::int64_t>(ends.back()));
    for (std::size_t file = 0; file < cells.size(); ++file) {
      cells[file] = cells[file] * axes.shape.back() +
                    static_cast<std::int64_t>(ends[counter.ranks[file]]) - 1;
    }
  }

  const std::vector<std::string_view>& names = acquisition.channel_names.spellings.texts();
  const auto channel = std::ranges::find(counted, 'C', &CountedAxis::letter);
  if (names.size() > 1 || !names[0].empty()) {
    axes.channel_names.resize(channel == counted.end() ? 1 : channel->counter.size());
    for (std::size_t file = cells.size(); file-- > 0;) {
      axes.channel_names[channel == counted.end() ? 0 : channel->counter.ranks[file]] =
          names[acquisition.channel_names.ids[file]];
    }
  }
  return cells;
}

Layout LayoutBuilder::finish(std::size_t files, bool allow_gaps, std::int64_t most_cells) && {
  Layout layout{.cells = std::vector<Cell>(files)};
  std::vector<std::string_view> names;
  names.reserve(acquisitions_.size());
  for (const Acquisition& acquisition : acquisitions_) names.emplace_back(acquisition.name);
  const std::size_t shared = shared_folder_length(names);
  for (const Acquisition& acquisition : acquisitions_) {
    const std::vector<std::int64_t> cells =
        lay_out(acquisition, allow_gaps, most_cells, layout.acquisitions.emplace_back());
    const std::vector<std::string_view>& sites = acquisition.sites.spellings.texts();
    std::vector<std::uint32_t> order(sites.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, [&](std::uint32_t left, std::uint32_t right) {
      const std::vector<std::int64_t>& ranks = acquisition.site_ranks;
      return ranks[left] != ranks[right] ? ranks[left] < ranks[right]
                                         : natural_less(sites[left], sites[right]);
    });
    const std::vector<std::optional<Well>>& wells = acquisition.site_wells;
    // Where rows count from 0, every letter would be off by one.
    const bool is_plate =
        std::ranges::all_of(wells, [](const auto& well) { return !well || well->has_letters(); });
    std::vector<std::int64_t> series_of_site(sites.size());
    for (const std::uint32_t site : order) {
      series_of_site[site] = std::ssize(layout.series);
      std::string name(names.size() > 1 ? telling_part(acquisition.name, shared) : "");
      if (!name.empty() && !sites[site].empty()) name += ' ';
      const std::optional<Well>& well = wells[site];
      name.append(sites[site]);
      if (well && !is_plate && sites[site].starts_with(well->name()))
        name.replace(name.rfind(well->name()), well->name().size(), well->numbers());
      layout.series.push_back(
          {name, layout.acquisitions.size() - 1, is_plate && well ? well->name() : ""});
    }
    for (std::size_t at = 0; at < cells.size(); ++at) {
      layout.cells[acquisition.files[at]] = {series_of_site[acquisition.sites.ids[at]], cells[at]};
    }
  }
  return layout;
}

}  // namespace restride::naming
