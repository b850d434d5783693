#include "formats/naming/file_order.h"

#include <algorithm>
#include <numeric>

#include "formats/naming/sequences.h"

namespace restride::naming {
namespace {

/// Natural order is all that there is to such names.
bool has_one_plain_number(std::string_view name) {
  const std::size_t start = std::ranges::find_if(name, is_digit) - name.begin();
  return (start == 0 || (name[start - 1] != '-' && name[start - 1] != '+')) &&
         std::ranges::none_of(name.substr(start + count_digits(name, start)), is_digit);
}

class FileSorter {
 public:
  FileSorter(const ExpandedInputs& inputs, bool allow_gaps)
      : inputs_(inputs), allow_gaps_(allow_gaps) {}

  void sort(std::span<std::uint32_t> files) {
    sort_naturally(files);
    Spellings folders;
    std::vector<std::vector<std::uint32_t>> places;
    for (std::uint32_t at = 0; at < files.size(); ++at) {
      const std::uint32_t folder = folders.add(folder_prefix(inputs_.files[files[at]]));
      if (folder == places.size()) places.emplace_back();
      places[folder].push_back(at);
    }
    for (const std::vector<std::uint32_t>& folder : places) sort_in_folder(files, folder);

    // Folders may be named by angle too.
    const std::vector<std::uint32_t> order = by_value(
        folders.texts(), false, [&](std::uint32_t folder) { return files[places[folder][0]]; });
    if (std::ranges::is_sorted(order)) return;
    std::vector<std::uint32_t> sorted;
    for (const std::uint32_t folder : order) {
      for (const std::uint32_t at : places[folder]) sorted.push_back(files[at]);
    }
    std::ranges::copy(sorted, files.begin());
  }

  const std::string& doubtful() const { return doubtful_; }

 private:
  void sort_naturally(std::span<std::uint32_t> files) const {
    const std::vector<std::string>& paths = inputs_.files;
    const auto has_guid = [&](std::uint32_t file) { return find_guid(paths[file]) != kNowhere; };
    std::vector<std::string> masked;
    if (std::ranges::any_of(files, has_guid)) {
      for (const std::uint32_t file : files) masked.push_back(mask_guids(paths[file]));
    }
    // The files still have consecutive numbers.
    const auto less = [&, first = files[0]](std::uint32_t left, std::uint32_t right) {
      return masked.empty() || masked[left - first] == masked[right - first]
                 ? natural_less(paths[left], paths[right])
                 : natural_less(masked[left - first], masked[right - first]);
    };
    if (!std::ranges::is_sorted(files, less)) std::ranges::sort(files, less);
  }

  void sort_in_folder(std::span<std::uint32_t> files, const std::vector<std::uint32_t>& places) {
    std::vector<std::uint32_t> before;
    std::vector<std::string_view> names;
    for (const std::uint32_t at : places) {
      before.push_back(files[at]);
      names.push_back(base_name(inputs_.files[files[at]]));
    }
    const bool is_strict = !allow_gaps_ && inputs_.depths[before[0]] != ExpandedInputs::kNamed;
    const auto order = by_value(names, is_strict, [&](std::uint32_t name) { return before[name]; });
    for (std::size_t at = 0; at < places.size(); ++at) files[places[at]] = before[order[at]];
  }

  /// Each sequence keeps the places that natural order gave it.
  template <typename FileOf>
  std::vector<std::uint32_t> by_value(std::span<const std::string_view> names, bool is_strict,
                                      FileOf file_of) {
    std::vector<std::uint32_t> order(names.size());
    std::iota(order.begin(), order.end(), 0);
    if (std::ranges::all_of(names, has_one_plain_number)) return order;
    for (const Sequence& sequence : find_sequences(names)) {
      const bool is_checked = is_strict && rules_its_folder(sequence, names);
      const Reading reading = read_numbers(sequence, is_checked);
      for (std::size_t at = 0; at < reading.order.size(); ++at) {
        order[sequence.members[at]] = reading.order[at];
      }
      if (reading.is_ambiguous && doubtful_.empty()) {
        doubtful_ = inputs_.files[file_of(reading.order[reading.gap.value_or(0)])];
      }
    }
    return order;
  }

  const ExpandedInputs& inputs_;
  bool allow_gaps_;
  std::string doubtful_;
};

}  // namespace

std::string order_files(ExpandedInputs& inputs, const ReadOptions& options) {
  if (inputs.files.size() < 2) return {};
  std::vector<std::uint32_t> order(inputs.files.size());
  std::iota(order.begin(), order.end(), 0);
  FileSorter sorter(inputs, options.allow_gaps);
  std::size_t start = 0;
  for (const std::size_t end : options.keep_order ? inputs.ends : std::vector{order.size()}) {
    if (end > start + 1) sorter.sort(std::span(order).subspan(start, end - start));
    start = end;
  }
  keep_files(inputs, order);
  return options.keep_order ? "" : sorter.doubtful();
}

void keep_files(ExpandedInputs& inputs, std::span<const std::uint32_t> order) {
  std::vector<std::string> files;
  std::vector<int> depths;
  files.reserve(order.size());
  depths.reserve(order.size());
  for (const std::uint32_t file : order) {
    files.push_back(std::move(inputs.files[file]));
    depths.push_back(inputs.depths[file]);
  }
  inputs.files = std::move(files);
  inputs.depths = std::move(depths);
  inputs.ends.clear();
}

}  // namespace restride::naming
