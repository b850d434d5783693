// MetaXpress: TimePoint_1/ZStep_2/plate_B03_s1_w2<GUID>.tif. All but the well may be absent.

#include "formats/naming/schemes/scheme.h"

namespace restride::naming {
namespace {

std::string_view take_numbered_folder(std::string_view& folders, std::string_view word) {
  std::string_view above = folders;
  std::string_view name = take_last_folder(above);
  const std::string_view digits = take_first_field(name, word);
  if (digits.empty() || !name.empty()) return {};
  folders = above;
  return digits;
}

}  // namespace

bool place_imagexpress(SplitPath path, Place& place) {
  std::string_view stem = path.stem;
  const std::size_t guid = find_guid(stem);
  if (guid != kNowhere) {
    if (stem.find_first_not_of("]}", guid + kGuidLength) != kNowhere) return false;
    stem = stem.substr(0, guid);
    stem = stem.substr(0, stem.find_last_not_of("_[{") + 1);
  }
  std::string_view slice = take_last_field(stem, "_z");
  const std::string_view wave = take_last_field(stem, "_w");
  const std::string_view site = take_last_field(stem, "_s");
  const std::size_t well_start = stem.rfind('_') + 1;
  const std::string_view well_text = stem.substr(well_start);
  if (well_text.size() < 3 || well_text[0] < 'A' || well_text[0] > 'Z') return false;
  const std::optional<Well> well = to_well(well_text);
  if (!well || count_digits(well_text, well_text.size() - 3) == 3) return false;

  const std::string_view step = take_numbered_folder(path.folders, "zstep_");
  const std::string_view time = take_numbered_folder(path.folders, "timepoint_");
  place.own_folders = !step.empty() + !time.empty();
  if (guid == kNowhere && wave.empty() && site.empty() && place.own_folders == 0) return false;
  // Projections lie in ZStep_0, or beside the ZStep folders.
  if (step.find_first_not_of('0') != kNowhere) slice = step;
  place.may_be_projection = slice.empty();
  place.acquisition.assign(path.folders).append(stem.substr(0, well_start));
  place.add_well(*well);
  place.add_site("field", site);
  place.add('T', time);
  place.add('Z', slice);
  place.add('C', wave);
  return true;
}

}  // namespace restride::naming
