// LAS AF and LAS X. An export is Project_Series001_s02_t00_z05_RAW_ch01.tif, with s for the tile.
// A screen is slide--S00/chamber--U02--V01/field--X00--Y00/ and then
// image--L0000--S00--U02--V01--J08--E00--O00--X00--Y00--T0000--Z00--C00.ome.tif.

#include "formats/naming/schemes/scheme.h"

namespace restride::naming {
namespace {

bool place_leica_screen(SplitPath path, Place& place) {
  std::string_view stem = path.stem;
  const auto take = [&](std::string_view word) { return take_last_field(stem, word); };
  const std::string_view channel = take("--c");
  const std::string_view slice = take("--z");
  const std::string_view time = take("--t");
  if (channel.empty()) return false;
  const std::string_view down = take("--y");
  const std::string_view across = take("--x");
  const std::string_view stage = take("--stage");
  for (const std::string_view counter : {"--o", "--e"}) take(counter);
  const std::string_view job = take("--j");
  const std::optional<std::int64_t> row = to_integer(take("--v").substr(0, 9));
  const std::optional<std::int64_t> column = to_integer(take("--u").substr(0, 9));
  const std::string_view slide = take("--s");
  take("--l");

  for (const std::string_view kind : {"field--", "chamber--", "slide--"}) {
    std::string_view above = path.folders;
    if (!to_lower(take_last_folder(above)).starts_with(kind)) continue;
    path.folders = above;
    ++place.own_folders;
  }
  place.acquisition.assign(path.folders).append(stem);
  if (!slide.empty()) place.acquisition.append(" slide ").append(slide);
  if (!job.empty()) place.acquisition.append(" job ").append(job);
  if (row && column) place.add_well({*row + 1, *column + 1});
  place.add_site("position", stage);
  place.add_site("Y", down);
  place.add_site("X", across);
  place.add('T', time);
  place.add('Z', slice);
  place.add('C', channel);
  return true;
}

bool place_leica_export(SplitPath path, Place& place) {
  std::string_view stem = path.stem;
  const std::string_view channel = take_last_field(stem, "_ch");
  if (channel.size() != 2) return false;
  if (stem.ends_with("_RAW")) stem.remove_suffix(4);
  std::string_view tile, time, slice;
  for (int round = 0; round < 3; ++round) {
    if (slice.empty()) slice = take_last_field(stem, "_z");
    if (tile.empty()) tile = take_last_field(stem, "_s");
    if (time.empty()) time = take_last_field(stem, "_t");
  }
  // What is left is the name of one image in the project, unless it has fields or a count itself.
  std::string_view counted = stem;
  if (!take_last_field(counted, "_").empty() && stem.find("TileScan") == kNowhere) return false;
  if (place_plain_fields({.folders = path.folders, .stem = stem, .shared = path.shared}, place)) {
    return false;
  }
  place.clear();
  place.acquisition.assign(path.folders).append(stem);
  place.add_site("position", tile);
  place.add('T', time);
  place.add('Z', slice);
  place.add('C', channel);
  return true;
}

}  // namespace

bool place_leica(SplitPath path, Place& place) {
  return place_leica_screen(path, place) || place_leica_export(path, place);
}

}  // namespace restride::naming
