// MetaSeries, which MetaMorph and MetaXpress write: plain pages, unless `auto` is asked for. Each
// has XML that says where, when and in what light it was taken, and nothing gives the whole's
// shape.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <map>
#include <pugixml.hpp>

#include "array/units.h"
#include "base/fail.h"
#include "base/literal.h"
#include "formats/tiff/dialects/header.h"

namespace restride::tiff {
namespace {

class PlaneProperties {
 public:
  explicit PlaneProperties(std::string_view xml) {
    document_.load_buffer(xml.data(), xml.size(), pugi::parse_minimal | pugi::parse_escapes,
                          pugi::encoding_utf8);
    plane_ = document_.child("MetaData").child("PlaneInfo");
  }

  bool empty() const { return plane_.empty(); }
  std::string_view text(const char* id) const {
    return plane_.find_child_by_attribute("id", id).attribute("value").value();
  }
  double real(const char* id) const {
    const double value = to_real(text(id)).value_or(0);
    return std::isfinite(value) ? value : 0;
  }

  std::string channel_name() const { return header_text(text("_IllumSetting_")); }

  /// From "20240422 09:57:43.859"; 0 for anything else.
  double seconds() const {
    std::string_view time = text("acquisition-time-local");
    const std::int64_t date = to_integer(take_until(time, ' ')).value_or(0);
    if (date <= 0 || date > 99'999'999) return 0;
    const std::chrono::year_month_day day(std::chrono::year(static_cast<int>(date / 10'000)),
                                          std::chrono::month(date / 100 % 100),
                                          std::chrono::day(date % 100));
    if (!day.ok()) return 0;
    auto total = static_cast<double>(std::chrono::sys_days(day).time_since_epoch().count());
    for (const double parts : {24, 60, 60}) {
      total = total * parts + to_real(take_until(time, ':')).value_or(0);
    }
    return total;
  }

 private:
  pugi::xml_document document_;
  pugi::xml_node plane_;
};

void read_plane_calibration(const PlaneProperties& plane, FileStack& stack) {
  if (plane.text("spatial-calibration-state") != "off") {
    const std::string unit = header_text(plane.text("spatial-calibration-units"));
    set_measured_size(stack.pixel_sizes, 'X', plane.real("spatial-calibration-x"), unit);
    set_measured_size(stack.pixel_sizes, 'Y', plane.real("spatial-calibration-y"), unit);
    if (spell_out_unit(unit) == "micrometer") {
      set_origin(stack.origins, 'X', plane.real("stage-position-x"));
      set_origin(stack.origins, 'Y', plane.real("stage-position-y"));
    }
  }
  if (std::string name = plane.channel_name(); !name.empty()) stack.channels = {{std::move(name)}};
}

/// The pages of one position in one light, in the order taken.
struct PlaneRun {
  std::vector<PageId> pages;
  std::vector<double> depths;
  std::vector<double> times;
};

struct StagePosition {
  std::string label;
  std::vector<Origin> origins;
  std::vector<PlaneRun> channels;
};

/// How many slices each sweep through these depths has: 1 if they stay, and 0 if they are not
/// even sweeps.
std::int64_t slices_per_sweep(const std::vector<double>& depths) {
  const auto differs = [&](double depth) { return depth != depths[0]; };
  if (std::ranges::none_of(depths, differs)) return 1;
  const bool rises = depths[1] > depths[0];
  const auto turns = [&](double before, double after) { return (after > before) != rises; };
  const std::int64_t slices =
      std::min(std::ranges::adjacent_find(depths, turns) - depths.begin() + 1, std::ssize(depths));
  if (std::ssize(depths) % slices != 0) return 0;
  const double step = even_step({depths.begin(), depths.begin() + slices});
  // A focus that is held moves by less.
  constexpr double kSmallestStep = 0.02;
  if (std::abs(step) < kSmallestStep) return 0;
  for (auto sweep = depths.begin(); sweep != depths.end(); sweep += slices) {
    if (std::abs(even_step({sweep, sweep + slices}) - step) > std::abs(step) / 4) return 0;
  }
  return slices;
}

class PlaneSorter {
 public:
  PlaneSorter(ScannedFile& file, FileStack& stack) : file_(file), stack_(stack) {}

  /// Nothing if the planes do not tell one another apart.
  std::any read(const PageIndex& index) && {
    for (const PageId id : file_.frames) {
      const PlaneProperties plane(
          page_text(file_.reader, index.page(id), Tag::kDescription, Reader::kLargest));
      if (plane.empty()) return {};
      add(id, plane);
      // The first plane's no longer hold for all.
      if (channels_.size() > 1) stack_.channels.clear();
      if (positions_.size() > 1) stack_.origins.clear();
    }
    if (wanders_) stack_.origins.clear();
    HeaderSeries all;
    for (const StagePosition& position : positions_) all.push_back(arrange(position));
    if (all.size() == 1 && all[0].axes == "IC" && channels_.size() == 1) return {};
    require_alike_frames(index, file_.frames);
    return all;
  }

 private:
  void add(PageId id, const PlaneProperties& plane) {
    const auto [position, is_new] =
        position_numbers_.try_emplace(header_text(plane.text("stage-label")), positions_.size());
    const std::array place{plane.real("stage-position-x"), plane.real("stage-position-y")};
    if (is_new) {
      FileStack own;
      read_plane_calibration(plane, own);
      positions_.push_back({position->first, std::move(own.origins)});
    } else if (position->first.empty()) {
      // Further than a stage settles, so the planes may be tiles.
      constexpr double kStillMicrometers = 2;
      wanders_ |=
          std::hypot(place[0] - last_place_[0], place[1] - last_place_[1]) > kStillMicrometers;
    }
    last_place_ = place;
    const std::string name = plane.channel_name();
    const auto [channel, added] = channel_numbers_.try_emplace(
        std::pair(name, std::string(plane.text("wavelength"))), channels_.size());
    if (added) channels_.push_back({name.empty() ? header_text(plane.text("wavelength")) : name});
    std::vector<PlaneRun>& runs = positions_[position->second].channels;
    if (channel->second > runs.size()) fail_uneven();
    if (channel->second == runs.size()) runs.emplace_back();
    PlaneRun& run = runs[channel->second];
    run.pages.push_back(id);
    run.depths.push_back(plane.real("z-position"));
    run.times.push_back(plane.seconds());
  }

  [[noreturn]] void fail_uneven() const {
    fail(ErrorCode::kAmbiguousInput,
         "{}: its MetaSeries channels do not each have the same planes, so they form no grid",
         file_.path());
  }

  PageSeries arrange(const StagePosition& position) const {
    const PlaneRun& first = position.channels[0];
    const std::int64_t planes = std::ssize(first.pages);
    const std::int64_t channels = std::ssize(position.channels);
    std::int64_t slices = wanders_ ? 0 : slices_per_sweep(first.depths);
    for (const PlaneRun& run : position.channels) {
      if (std::ssize(run.pages) != planes) fail_uneven();
      if (slices_per_sweep(run.depths) != slices) slices = 0;
    }
    std::vector<double> times;
    for (std::int64_t plane = 0; slices > 0 && plane < planes; plane += slices) {
      times.push_back(first.times[plane]);
    }
    const bool is_timed = slices > 0 && std::ranges::is_sorted(times) &&
                          (times.size() == 1 || times.back() > times[0]);
    PageSeries series = is_timed || slices > 1
                            ? calibrated_series(stack_, is_timed ? "TZC" : "IZC",
                                                {planes / slices, slices, channels})
                            : calibrated_series(stack_, "IC", {planes, channels});
    series.name = position.label;
    if (!wanders_) series.origins = position.origins;
    if (channels > 1) series.channels.assign(channels_.begin(), channels_.begin() + channels);
    // Times are in milliseconds, and large.
    set_pixel_size(series.pixel_sizes, 'T', std::round(even_step(times) * 1e6) / 1e6, "s");
    if (slices > 1) {
      const double step = even_step({first.depths.begin(), first.depths.begin() + slices});
      set_pixel_size(series.pixel_sizes, 'Z', std::abs(step), "um");
      if (step > 0) set_origin(series.origins, 'Z', first.depths[0]);
    }
    for (std::int64_t plane = 0; plane < planes; ++plane) {
      for (const PlaneRun& run : position.channels) series.pages.push_back(run.pages[plane]);
    }
    return series;
  }

  ScannedFile& file_;
  FileStack& stack_;
  std::map<std::string, std::size_t> position_numbers_;
  std::vector<StagePosition> positions_;
  std::map<std::pair<std::string, std::string>, std::size_t> channel_numbers_;
  std::vector<Channel> channels_;
  std::array<double, 2> last_place_{};
  bool wanders_ = false;
};

}  // namespace

std::optional<FileStack> read_metaseries(Context& context, ScannedFile& file) {
  if (!file.description.starts_with("<MetaData>")) return std::nullopt;
  const PlaneProperties first(file.description);
  if (first.empty()) return std::nullopt;
  FileStack stack = plain_stack(file, "metaseries");
  read_plane_calibration(first, stack);
  if (file.frames.size() > 1 && !file.damaged) {
    read_header(stack, [&] { return PlaneSorter(file, stack).read(context.index); });
  }
  return stack;
}

}  // namespace restride::tiff
