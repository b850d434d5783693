// Pixel sizes, origins and channels: the file's, the request's, and what a view leaves of them.

#include <algorithm>
#include <cmath>

#include "array/labels.h"
#include "array/units.h"
#include "base/fail.h"
#include "base/text.h"
#include "plan/ops/operations.h"

namespace restride {
namespace {

constexpr std::string_view kSpaceAxes = "ZYX";

bool is_space_axis(char axis) { return kSpaceAxes.find(axis) != std::string_view::npos; }

/// Whether an axis of this name can have a size in this spelled-out unit.
bool measures(char axis, std::string_view unit) {
  if (axis == 'C' || axis == 'S') return false;
  if (unit.empty() || (axis != 'T' && !is_space_axis(axis))) return true;
  return convert_units(1, unit, axis == 'T' ? "second" : "meter").has_value();
}

void check_metadata(const Request& request) {
  std::string letters;
  for (const PixelSize& pixel : request.pixel_sizes) {
    if (pixel.axis != 0) letters += pixel.axis;
    const char axis = pixel.axis != 0 ? pixel.axis : 'X';
    refuse_if(!std::isfinite(pixel.size) || pixel.size <= 0, "--pixel-size must be positive");
    refuse_if(!measures(axis, ""), "--pixel-size: channels and samples have no size");
    if (!measures(axis, spell_out_unit(pixel.unit))) {
      fail(ErrorCode::kInvalidRequest, "--pixel-size: '{}' is not a unit of {}",
           printable(pixel.unit.substr(0, 64)),
           axis == 'T' ? "time, such as ms, s or min" : "length, such as nm, um or mm");
    }
  }
  check_letters(letters, "--pixel-size");
  refuse_if(request.pixel_sizes.size() > letters.size() + 1,
            "--pixel-size has several sizes with no axis: name them, as in Z=2um,Y=0.5um,X=0.5um");
  for (const std::string& color : request.channel_colors) {
    if (!to_color(color).empty()) continue;
    fail(ErrorCode::kInvalidRequest, "--channel-colors: '{}' is not RRGGBB, such as 00FF00",
         printable(color.substr(0, 64)));
  }
}

/// Whether what the file says about the axis of this name holds for this one. An axis that was
/// regrouped to another size only shares its name with the stored one.
bool is_as_stored(const ViewAxis& axis, const SeriesInfo& stored) {
  const std::size_t at = stored.axes.find(axis.stored_name());
  return at != std::string::npos && !axis.added && stored.shape[at] == axis.size;
}

struct Scale {
  PixelSize pixel;
  double origin = 0;
};

/// Of the stack, before any selection.
std::optional<Scale> scale_of(const ViewAxis& axis, const SeriesInfo& stored,
                              const Request& request) {
  std::optional<Scale> scale;
  const auto own = std::ranges::find(stored.pixel_sizes, axis.stored_name(), &PixelSize::axis);
  if (own != stored.pixel_sizes.end() && is_as_stored(axis, stored) &&
      (axis.name == axis.stored_name() || measures(axis.name, own->unit))) {
    const auto origin = std::ranges::find(stored.origins, own->axis, &Origin::axis);
    scale = {{axis.name, own->size, own->unit},
             origin == stored.origins.end() ? 0 : origin->position};
  }
  auto given = std::ranges::find(request.pixel_sizes, axis.name, &PixelSize::axis);
  if (given == request.pixel_sizes.end() && is_space_axis(axis.name)) {
    given = std::ranges::find(request.pixel_sizes, '\0', &PixelSize::axis);
  }
  if (given == request.pixel_sizes.end()) return scale;
  const std::string unit(spell_out_unit(given->unit));
  return Scale{{axis.name, given->size, unit},
               scale ? convert_units(scale->origin, scale->pixel.unit, unit).value_or(0) : 0};
}

void add_scales(const View& view, const Request& request, ArrayInfo& array) {
  for (const ViewAxis& axis : view.axes) {
    std::optional<Scale> scale = scale_of(axis, view.spec->info, request);
    if (axis.dropped || !scale) continue;
    // Formats hold only positive sizes, so a flipped axis keeps the span that it covers.
    const std::int64_t step = std::abs(axis.step);
    const double centre = static_cast<double>(2 * axis.lowest() + (axis.bin - 1) * step) / 2;
    const double origin = scale->origin + centre * scale->pixel.size;
    if (origin != 0) array.origins.push_back({axis.name, origin});
    scale->pixel.size *= static_cast<double>(step * axis.bin);
    array.pixel_sizes.push_back(std::move(scale->pixel));
  }
}

/// The file's, unless the axis C is no longer the one that they describe.
std::vector<Channel> stored_channels(const View& view, const ViewAxis& axis) {
  const ArraySpec& spec = *view.spec;
  const std::size_t stored = spec.info.axes.find('C');
  const bool holds = stored == std::string::npos
                         ? axis.size == 1
                         : axis.stored_name() == 'C' && is_as_stored(axis, spec.info) &&
                               axis.place.stride == spec.places[stored].stride;
  return holds ? spec.info.channels : std::vector<Channel>();
}

/// Of the stack, before any selection.
std::vector<Channel> channels_of(const View& view, const ViewAxis& axis, const Request& request) {
  std::vector<Channel> channels = stored_channels(view, axis);
  const auto make_room_for = [&](const std::vector<std::string>& given, std::string_view flag) {
    if (given.empty()) return;
    if (std::ssize(given) != axis.size) {
      fail(ErrorCode::kInvalidRequest, "{} gives {}, but C has {}: {}{}", flag, given.size(),
           axis.size, view.describe_stack(),
           axis.size == 1 ? "; --axes or --rename can give it a C" : "");
    }
    channels.resize(given.size());
  };
  make_room_for(request.channel_names, "--channel-names");
  make_room_for(request.channel_colors, "--channel-colors");
  for (std::size_t at = 0; at < channels.size(); ++at) {
    if (!request.channel_names.empty()) channels[at].name = request.channel_names[at];
    if (!request.channel_colors.empty()) channels[at].color = to_color(request.channel_colors[at]);
  }
  return channels;
}

void add_channels(const View& view, const Request& request, ArrayInfo& array) {
  const ViewAxis* found = view.find('C');
  const ViewAxis axis = found != nullptr ? *found : ViewAxis{.name = 'C', .added = true};
  const std::vector<Channel> channels = channels_of(view, axis, request);
  for (std::int64_t at = 0; !channels.empty() && at < axis.count; ++at) {
    const Channel& next = channels.at(axis.start + at * axis.step);
    if (at % axis.bin == 0) {
      array.channels.push_back(next);
      continue;
    }
    Channel& binned = array.channels.back();
    binned.name += (binned.name.empty() || next.name.empty() ? "" : "+") + next.name;
    if (binned.color != next.color) binned.color.clear();
  }
}

}  // namespace

constinit const Operation kMetadata{.check = check_metadata};

void add_metadata(const View& view, const Request& request, ArrayInfo& array,
                  std::vector<std::string>& warnings) {
  for (const PixelSize& pixel : request.pixel_sizes) {
    if (pixel.axis == 0 || view.find(pixel.axis) != nullptr) continue;
    warnings.push_back(fmt::format(
        "--pixel-size {0} is unused, unless --axes or --rename gives the stack a {0}: {1}",
        pixel.axis, view.describe_stack()));
  }
  add_scales(view, request, array);
  add_channels(view, request, array);
}

}  // namespace restride
