#include "formats/naming/find_layout.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/fail.h"
#include "formats/naming/schemes/scheme.h"

namespace restride::naming {
namespace {

struct Scheme {
  std::string_view names;
  bool (*place)(SplitPath, Place&);
  /// No other name looks like these, so they need not be most of the folder.
  bool is_unmistakable = false;
};

constexpr std::array kSchemes{
    Scheme{"Yokogawa's names", place_yokogawa, true},
    Scheme{"Opera's names", place_opera, true},
    Scheme{"Micro-Manager's names", place_micromanager},
    Scheme{"ImageXpress's names", place_imagexpress},
    Scheme{"MetaMorph's names", place_metamorph},
    Scheme{"Leica's names", place_leica},
    Scheme{"the others' names", place_plain_fields},
};

/// Counts the files that are left out for one reason.
struct LeftOut {
  std::size_t count = 0;
  std::vector<std::string> first;

  void add(std::string_view name) {
    constexpr std::size_t kMostNamed = 3;
    if (count++ < kMostNamed) first.emplace_back(name);
  }
};

class SchemeFinder {
 public:
  explicit SchemeFinder(const ExpandedInputs& inputs) : inputs_(inputs) {
    const std::vector<std::string_view> paths(inputs.files.begin(), inputs.files.end());
    shared_ = shared_folder_length(paths);
    stems_.reserve(paths.size());
    for (const std::string_view path : paths) {
      const std::string_view stem = stems_.emplace_back(without_extension(base_name(path)));
      is_thumbnail_.push_back(is_metamorph_thumbnail(stem));
      among_wells_ = among_wells_ || has_plain_well(stem);
    }
    // They may be what was asked for.
    if (std::ranges::count(is_thumbnail_, false) == 0) is_thumbnail_.flip();
    for (std::uint32_t file = 0; file < paths.size(); ++file) {
      if (!is_thumbnail_[file]) images_.push_back(file);
    }
  }

  std::optional<Layout> find(const LayoutRules& rules) {
    for (const Scheme& scheme : kSchemes) {
      if (!fits(scheme)) continue;
      Layout layout = lay_out(scheme, rules);
      if (says_anything(layout)) return layout;
    }
    return std::nullopt;
  }

 private:
  bool is_in_subfolder(std::size_t file) const { return inputs_.depths[file] > 0; }

  bool place(const Scheme& scheme, std::size_t file) {
    place_.clear();
    return scheme.place({folder_prefix(inputs_.files[file]), stems_[file], shared_, among_wells_},
                        place_) &&
           place_.own_folders >= inputs_.depths[file];
  }

  /// A subfolder that is not the scheme's own counts neither way. An even sample decides for a long
  /// sequence, and whatever then does not fit is left out with a warning.
  bool fits(const Scheme& scheme) {
    constexpr std::size_t kSample = 4096;
    std::size_t placed = 0;
    std::size_t others = 0;
    for (std::size_t at = 0; at < images_.size(); at += 1 + images_.size() / kSample) {
      if (place(scheme, images_[at])) {
        ++placed;
      } else if (!is_in_subfolder(images_[at]) && !scheme.is_unmistakable) {
        ++others;
      }
    }
    return placed > others;
  }

  Layout lay_out(const Scheme& scheme, const LayoutRules& rules) {
    LayoutBuilder builder;
    std::map<std::string, LeftOut> left_out;
    std::vector<std::uint32_t> undecided;
    std::set<std::string> with_slices;
    const auto leave_out = [&](std::size_t file, std::string_view kind) {
      left_out[std::string(kind)].add(std::string_view(inputs_.files[file]).substr(shared_));
    };
    const std::string strays = fmt::format("TIFFs that do not follow {}", scheme.names);
    for (std::uint32_t file = 0; file < stems_.size(); ++file) {
      if (is_thumbnail_[file]) {
        leave_out(file, "thumbnails");
      } else if (!place(scheme, file)) {
        leave_out(file, is_yokogawa_calibration(stems_[file]) ? "calibration images" : strays);
      } else if (place_.may_be_projection) {
        undecided.push_back(file);
      } else {
        if (scheme.place == place_imagexpress) with_slices.insert(place_.acquisition);
        builder.add(file, place_);
      }
    }
    for (const std::uint32_t file : undecided) {
      place(scheme, file);
      if (with_slices.contains(place_.acquisition)) {
        leave_out(file, "projections");
      } else {
        builder.add(file, place_);
      }
    }
    Layout layout = std::move(builder).finish(stems_.size(), rules.allow_gaps, rules.most_cells);
    for (const auto& [kind, files] : left_out) {
      layout.warnings.push_back(fmt::format("--axes auto leaves out {} {}: {}", files.count, kind,
                                            list_some(files.first, files.count)));
    }
    const auto coarse = std::ranges::find_if(
        layout.acquisitions, [](const NamedAxes& named) { return !named.coarse_axes.empty(); });
    if (coarse != layout.acquisitions.end() && scheme.place != place_plain_fields) {
      layout.warnings.push_back(fmt::format(
          "{} count in ones, but these skip numbers along {}: the ones that are there follow one "
          "another, and --allow-gaps silences this",
          scheme.names, coarse->coarse_axes[0]));
    }
    return layout;
  }

  bool says_anything(const Layout& layout) const {
    const auto is_labelled = [](const NamedAxes& named) {
      return named.axes.find_first_not_of('I') != kNowhere;
    };
    if (layout.series.size() > layout.acquisitions.size() ||
        std::ranges::any_of(layout.acquisitions, is_labelled)) {
      return true;
    }
    for (std::size_t file = 0; file < stems_.size(); ++file) {
      const bool is_placed = layout.cells[file].series != Cell::kLeftOut;
      if (is_thumbnail_[file] || (is_placed && is_in_subfolder(file)) ||
          (!is_placed && is_yokogawa_calibration(stems_[file]))) {
        return true;
      }
    }
    return false;
  }

  const ExpandedInputs& inputs_;
  std::size_t shared_ = 0;
  std::vector<std::string_view> stems_;
  std::vector<bool> is_thumbnail_;
  /// The files that are none.
  std::vector<std::uint32_t> images_;
  bool among_wells_ = false;
  Place place_;
};

}  // namespace

Layout layout_by_pattern(const Pattern& pattern, const ExpandedInputs& inputs,
                         const LayoutRules& rules) {
  LayoutBuilder builder;
  LeftOut unmatched;
  Place place;
  for (std::uint32_t file = 0; file < inputs.files.size(); ++file) {
    const int depth = inputs.depths[file];
    place.clear();
    if ((depth == ExpandedInputs::kNamed || depth == pattern.depth()) &&
        pattern.match(inputs.files[file], place)) {
      builder.add(file, place);
    } else {
      unmatched.add(inputs.files[file]);
    }
  }
  const std::string listed = list_some(unmatched.first, unmatched.count);
  if (unmatched.count == inputs.files.size()) {
    fail(ErrorCode::kNotFound,
         "--pattern matches no TIFF; it must match a whole path below the INPUT folder, with the "
         "extension. The files are {}",
         listed);
  }
  Layout layout =
      std::move(builder).finish(inputs.files.size(), rules.allow_gaps, rules.most_cells);
  if (unmatched.count > 0) {
    layout.warnings.push_back(fmt::format("{} of the {} TIFFs do not match --pattern: {}",
                                          unmatched.count, inputs.files.size(), listed));
  }
  return layout;
}

std::optional<Layout> layout_by_scheme(const ExpandedInputs& inputs, const LayoutRules& rules) {
  return SchemeFinder(inputs).find(rules);
}

}  // namespace restride::naming
