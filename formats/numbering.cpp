#include "formats/numbering.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "base/fail.h"
#include "formats/naming/name_grid.h"

namespace restride {
namespace naming {
namespace {

/// A date or time such as 09-10-40, which may start anywhere and turn over at any value.
bool has_clock(std::string_view name) {
  for (std::size_t at = 0; at + 8 <= name.size(); ++at) {
    const char mark = name[at + 2];
    if ((mark == '-' || mark == '.' || mark == ':') && name[at + 5] == mark &&
        count_digits(name, at) == 2 && count_digits(name, at + 3) == 2 &&
        count_digits(name, at + 6) == 2) {
      return true;
    }
  }
  return false;
}

/// The files of one folder, or those of a list that has one from each of several.
class NumberingCheck {
 public:
  NumberingCheck(std::string_view folder, std::vector<std::string_view> names, bool is_whole_folder,
                 Opening& opening)
      : folder_(folder.empty() ? "./" : folder),
        names_(std::move(names)),
        is_whole_folder_(is_whole_folder),
        opening_(opening) {
    // A file may be given twice on purpose.
    if (opening.options.keep_order) {
      std::unordered_set<std::string_view> seen;
      std::erase_if(names_, [&](std::string_view name) { return !seen.insert(name).second; });
    }
    names_.erase(std::unique(names_.begin(), names_.end()), names_.end());
    sequences_ = find_sequences(names_);
  }

  void run() {
    bool has_gap = false;
    bool is_counted = false;
    for (const Sequence& sequence : sequences_) {
      if (!is_numbered(sequence)) continue;
      const bool is_strict = is_whole_folder_ && rules_its_folder(sequence, names_);
      if (is_strict) refuse_strays(sequence);
      Reading reading = read_numbers(sequence, is_strict);
      // A running number excuses a gap only where it has put the files in order.
      if (is_strict && !std::ranges::is_sorted(reading.order)) {
        reading = read_numbers(sequence, false);
      }
      if (reading.gap) report_gap(reading, *reading.gap, is_strict);
      has_gap |= reading.gap.has_value();
      is_counted = sequences_.size() == 1 && reading.has_running_number;
    }
    if (is_counted || std::ranges::none_of(sequences_, is_numbered)) return;
    const NameGrid grid = find_grid(names_, sequences_);
    const Counters counters = grid.needed();
    const bool is_grid =
        counters.size() > 1 && count_cells(counters) <= 2 * static_cast<double>(names_.size());
    if (sequences_.size() > 1 && (!is_grid || names_kinds_of_image(grid) || is_uneven(grid))) {
      if (is_whole_folder_ || !opening_.options.keep_order) warn_of_sequences();
    } else if (is_grid && !has_gap && !has_clock(names_[0])) {
      warn_of_holes(counters);
    }
  }

 private:
  static bool is_numbered(const Sequence& sequence) {
    return sequence.members.size() > 1 && !sequence.numbers.empty();
  }

  /// Names that start differently and run to different lengths are no grid that stops early.
  bool is_uneven(const NameGrid& grid) const {
    const auto [shortest, longest] = std::ranges::minmax_element(
        sequences_, {}, [](const Sequence& sequence) { return sequence.members.size(); });
    return grid.needed().size() == 2 && longest->members.size() > shortest->members.size() + 1 &&
           to_lower(names_[shortest->members[0]][0]) != to_lower(names_[longest->members[0]][0]);
  }

  void refuse_strays(const Sequence& sequence) const {
    if (sequences_.size() == 1) return;
    std::vector<std::string> strays;
    for (const Sequence& other : sequences_) {
      if (&other == &sequence) continue;
      for (const std::uint32_t name : other.members) strays.emplace_back(names_[name]);
    }
    fail(ErrorCode::kAmbiguousInput,
         "{} holds {} outside the sequence {} to {}: pick the files with a glob, or take the "
         "folder as it is with --allow-gaps",
         folder_, list_some(strays, strays.size()), names_[sequence.members.front()],
         names_[sequence.members.back()]);
  }

  void report_gap(const Reading& reading, std::size_t gap, bool is_strict) {
    const std::string fault =
        fmt::format("the numbering in {} {} between {} and {}", folder_,
                    reading.repeats ? "repeats" : "has a gap", names_[reading.order[gap - 1]],
                    names_[reading.order[gap]]);
    if (is_strict && !reading.is_slight_gap) {
      fail(ErrorCode::kAmbiguousInput, "{}: --allow-gaps takes the folder as it is", fault);
    }
    opening_.warnings.add(
        "{}; {}", fault,
        reading.has_running_number
            ? "another number counts through the files, and --pattern can order them by it"
            : "the files follow one another all the same, and --allow-gaps silences this");
  }

  void warn_of_holes(const Counters& counters) {
    const std::vector<std::uint32_t> order = sort_by(counters, names_.size());
    // Uneven values, such as wavelengths or the chosen wells, leave no hole.
    std::vector<Counter> wheels;
    Counters even;
    wheels.reserve(counters.size());
    for (const Counter* counter : counters) {
      even.push_back(
          &wheels.emplace_back(Counter{counter->ranks, std::vector(counter->size(), 1.0)}));
    }
    const bool starts_late = std::ranges::any_of(
        counters, [&](const Counter* counter) { return counter->ranks[order[0]] > 0; });
    const std::optional<std::size_t> hole = starts_late ? 0 : find_break(even, order);
    if (!hole) return;
    opening_.warnings.add(
        "the names in {} form a grid with holes: {} of {} files are there, and the first hole is "
        "{}before {}; --axes auto or --pattern puts each in its place, and --allow-gaps silences "
        "this",
        folder_, names_.size(), count_cells(counters),
        *hole > 0 ? fmt::format("after {} and ", names_[order[*hole - 1]]) : "",
        names_[order[*hole]]);
  }

  void warn_of_sequences() {
    // The short ones are the likeliest not to belong.
    std::ranges::stable_sort(sequences_, {}, [](const auto& each) { return each.members.size(); });
    std::vector<std::string> listed;
    for (const Sequence& sequence : sequences_) {
      if (listed.size() == kMostListed) break;
      const std::vector<std::uint32_t>& members = sequence.members;
      listed.emplace_back(names_[members.front()]);
      if (members.size() == 1) continue;
      listed.back() += fmt::format(" to {} ({} files)", names_[members.back()], members.size());
    }
    opening_.warnings.add(
        "several sequences in {} are read as one: {}; pick one with a glob or --pattern, or "
        "silence this with --allow-gaps",
        folder_, list_some(listed, sequences_.size()));
  }

  std::string_view folder_;
  std::vector<std::string_view> names_;
  bool is_whole_folder_;
  Opening& opening_;
  std::vector<Sequence> sequences_;
};

}  // namespace
}  // namespace naming

void check_numbering(Opening& opening, const std::vector<bool>& placed) {
  const ExpandedInputs& inputs = opening.inputs;
  // By folder, and by whether all of it was asked for.
  std::map<std::pair<std::string_view, bool>, std::vector<std::string_view>> groups;
  std::vector<std::string_view> paths;
  for (std::size_t file = 0; file < inputs.files.size(); ++file) {
    if (!placed.empty() && placed[file]) continue;
    const std::string& path = inputs.files[file];
    if (path == opening.doubtful_file) {
      fail(ErrorCode::kAmbiguousInput,
           "the numbers in names such as {} give one order as integers and another as decimals, "
           "and neither has even steps: say which to use with --pattern, as in {{I:number}}, or "
           "list the files in order with --keep-order",
           path);
    }
    paths.push_back(path);
    groups[{folder_prefix(path), inputs.depths[file] != ExpandedInputs::kNamed}].push_back(
        base_name(path));
  }
  if (opening.options.allow_gaps || paths.size() < 2) return;
  if (groups.size() == paths.size()) {
    const std::size_t shared = shared_folder_length(paths);
    const std::string_view folder = paths[0].substr(0, shared);
    for (std::string_view& path : paths) path.remove_prefix(shared);
    return naming::NumberingCheck(folder, std::move(paths), false, opening).run();
  }
  for (auto& [key, names] : groups) {
    naming::NumberingCheck(key.first, std::move(names), key.second, opening).run();
  }
}

}  // namespace restride
