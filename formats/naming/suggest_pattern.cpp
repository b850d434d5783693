#include "formats/naming/suggest_pattern.h"

#include <algorithm>
#include <set>

#include "base/box.h"
#include "base/fail.h"
#include "formats/naming/name_grid.h"
#include "formats/naming/schemes/scheme.h"

namespace restride::naming {
namespace {

/// Writes a grid's columns as a pattern.
class PatternWriter {
 public:
  PatternWriter(const NameGrid& grid, std::string_view own_axes) : columns_(grid.columns) {
    for (const char axis : own_axes) taken_.emplace(1, axis);
    for (std::size_t at = 0; at < columns_.size(); ++at) {
      if (columns_[at].is_number) {
        write_number(at);
      } else if (starts_well(at)) {
        write_word(at, 1);
        text_ += "{well}";
        ++at;
      } else {
        write_word(at, 0);
      }
    }
  }

  const std::string& text() const { return text_; }
  /// Nothing varies but one unlabelled number.
  bool is_trivial() const {
    return varying_ == 1 && taken_.contains("I") && !taken_.contains("well");
  }

  void write_literal(std::string_view text) {
    for (const char letter : text) {
      if (letter == kGuidMark) {
        text_ += "{guid}";
      } else if (letter == '{' || letter == '}' || letter == '*' || letter == '\'') {
        write_wildcard();
      } else {
        text_ += letter;
      }
    }
  }

 private:
  const std::vector<std::string_view>& texts(std::size_t at) const {
    return columns_[at].field.spellings.texts();
  }

  void write_wildcard() {
    if (!text_.ends_with('*')) text_ += '*';
  }

  /// Writes the wanted placeholder, or an unlabelled axis if that one is taken.
  void write_placeholder(std::string name, std::string_view form) {
    for (char letter = 'I'; letter <= 'R' && (name.empty() || taken_.contains(name)); ++letter) {
      name = letter;
    }
    taken_.insert(name);
    text_ += fmt::format("{{{}{}}}", name, form);
  }

  /// Rows of wells that differ, each before a column of two digits.
  bool starts_well(std::size_t at) const {
    if (at + 1 >= columns_.size() || texts(at).size() < 2 || taken_.contains("well")) return false;
    const std::string_view first = texts(at)[0];
    return std::ranges::all_of(texts(at + 1), [](auto number) { return number.size() == 2; }) &&
           std::ranges::all_of(texts(at), [&](std::string_view text) {
             return !text.empty() && text.size() == first.size() && text.back() >= 'A' &&
                    text.back() <= 'P' && text.starts_with(first.substr(0, first.size() - 1));
           });
  }

  /// Leaves out the last `spared` letters, which are all that vary if there are any.
  void write_word(std::size_t at, std::size_t spared) {
    const std::vector<std::string_view>& words = texts(at);
    const std::string_view first = words[0];
    if (spared > 0) taken_.insert("well");
    if (words.size() == 1 || spared > 0)
      return write_literal(first.substr(0, first.size() - spared));
    ++varying_;
    std::size_t head = first.size();
    std::size_t shortest = first.size();
    std::size_t tail = first.size();
    for (const std::string_view word : words) {
      head = std::min<std::size_t>(head, std::ranges::mismatch(first, word).in1 - first.begin());
      tail = std::min<std::size_t>(
          tail, std::mismatch(first.rbegin(), first.rend(), word.rbegin(), word.rend()).first -
                    first.rbegin());
      shortest = std::min(shortest, word.size());
    }
    // GFP and RFP share letters by chance.
    while (head > 0 && is_letter(first[head - 1])) --head;
    tail = std::min(tail, shortest - head);
    while (tail > 0 && is_letter(first[first.size() - tail])) --tail;
    write_literal(first.substr(0, head));
    columns_[at].is_needed ? write_placeholder("C", ":name") : write_wildcard();
    write_literal(first.substr(first.size() - tail));
  }

  void write_number(std::size_t at) {
    const std::vector<std::string_view>& numbers = texts(at);
    if (numbers.size() == 1) return write_literal(numbers[0]);
    ++varying_;
    if (!columns_[at].is_needed) return write_wildcard();
    const bool is_signed = has_signs(numbers);
    if (!is_signed) text_ += numbers[0].substr(0, numbers[0].find_first_not_of("-+"));
    const bool is_real = is_signed || std::ranges::any_of(numbers, [](std::string_view number) {
                           return number.find('.') != kNowhere;
                         });
    const std::string name = placeholder_after(texts(at - 1)[0]);
    write_placeholder(is_real && name == "field" ? "" : name, is_real ? ":number" : "");
  }

  static std::string placeholder_after(std::string_view text) {
    const char meaning = meaning_of_number_after(text);
    if (meaning == kPosition) return "field";
    if (meaning != 0) return {meaning};
    return text.ends_with("_w") ? "C" : "";
  }

  const std::vector<GridColumn>& columns_;
  std::string text_;
  std::set<std::string> taken_;
  int varying_ = 0;
};

bool gives_each_a_plane(const std::string& text, const ExpandedInputs& inputs, std::size_t files,
                        const LayoutRules& rules) {
  try {
    Layout layout = layout_by_pattern(Pattern(text), inputs, rules);
    std::erase(layout.cells, Cell{});
    std::sort(layout.cells.begin(), layout.cells.end());
    double cells = 0;
    for (const NamedSeries& series : layout.series) {
      cells += static_cast<double>(volume(layout.acquisitions[series.acquisition].shape));
    }
    return layout.cells.size() == files && cells <= 2 * static_cast<double>(files) &&
           std::ranges::adjacent_find(layout.cells) == layout.cells.end();
  } catch (const Error&) {
    return false;
  }
}

/// For `names`, which are some of the inputs' paths below their shared folder.
std::string pattern_for(std::span<const std::string_view> names,
                        const std::vector<Sequence>& sequences, const ExpandedInputs& inputs,
                        std::string_view own_axes, const LayoutRules& rules) {
  const NameGrid grid = find_grid(names, sequences);
  const bool has_number = std::ranges::any_of(
      grid.columns, [](const GridColumn& column) { return column.is_number && column.is_needed; });
  if (!has_number || names_kinds_of_image(grid)) return {};
  PatternWriter writer(grid, own_axes);
  if (writer.is_trivial() && names.size() == inputs.files.size()) return {};
  writer.write_literal(names[0].substr(without_extension(names[0]).size()));
  return gives_each_a_plane(writer.text(), inputs, names.size(), rules) ? writer.text() : "";
}

}  // namespace

std::string suggest_pattern(const ExpandedInputs& inputs, std::string_view own_axes,
                            const LayoutRules& rules) {
  if (inputs.files.size() < 2) return {};
  std::vector<std::string_view> names(inputs.files.begin(), inputs.files.end());
  const std::size_t shared = shared_folder_length(names);
  for (std::string_view& name : names) name.remove_prefix(shared);
  std::vector<Sequence> sequences = find_sequences(names);
  std::string pattern = pattern_for(names, sequences, inputs, own_axes, rules);
  if (!pattern.empty() || sequences.size() == 1) return pattern;

  // The longest sequence is likeliest to be the data, and it comes before its thumbnails.
  const auto longest =
      std::ranges::max_element(sequences, {}, [](const auto& each) { return each.members.size(); });
  std::vector<std::string_view> chosen;
  for (const std::uint32_t name : longest->members) chosen.push_back(names[name]);
  return chosen.size() < 2 ? ""
                           : pattern_for(chosen, find_sequences(chosen), inputs, own_axes, rules);
}

}  // namespace restride::naming
