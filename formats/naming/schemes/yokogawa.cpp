// The CellVoyager's plate_B03_T0001F001L01A02Z03C02.tif, where the time line L and the action A say
// only how a plane was taken, and the CQ1's Image/W0014F0001T0001Z001C1.tif.

#include "formats/naming/schemes/scheme.h"

namespace restride::naming {

bool is_yokogawa_calibration(std::string_view stem) {
  return stem.starts_with("DC_") || stem.starts_with("SC_");
}

bool place_yokogawa(SplitPath path, Place& place) {
  std::string_view stem = path.stem;
  const std::string_view channel = take_last_field(stem, "c");
  const std::string_view slice = take_last_field(stem, "z");
  if (channel.empty() || slice.empty()) return false;
  std::string_view time, field;
  if (!take_last_field(stem, "a").empty() && !take_last_field(stem, "l").empty()) {
    field = take_last_field(stem, "f");
    time = take_last_field(stem, "_t");
    const std::size_t well_start = stem.rfind('_') + 1;
    const std::optional<Well> well = to_well(stem.substr(well_start));
    if (!well) return false;
    place.add_well(*well);
    stem = stem.substr(0, well_start);
  } else {
    time = take_last_field(stem, "t");
    field = take_last_field(stem, "f");
    // Its row and column depend on the plate's width, which the name lacks.
    place.add_site("well", take_last_field(stem, "w"));
    std::string_view above = path.folders;
    place.own_folders = take_last_folder(above) == "Image";
  }
  if (time.empty() || field.empty() || place.site.empty()) return false;
  place.acquisition.assign(path.folders).append(stem);
  place.add_site("field", field);
  place.add('T', time);
  place.add('Z', slice);
  place.add('C', channel);
  return true;
}

}  // namespace restride::naming
