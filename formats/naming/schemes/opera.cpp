// Harmony, for the Opera Phenix and Operetta: Images/r02c03f01p04-ch1sk5fk1fl1.tiff, where p is the
// plane and sk the time. Later versions write images/r02c03/r02c03f01p04-ch01t05.tiff.

#include "formats/naming/schemes/scheme.h"

namespace restride::naming {

bool place_opera(SplitPath path, Place& place) {
  std::string_view stem = path.stem;
  const std::string_view lifetime = take_last_field(stem, "fl");
  const std::string_view fast_time = take_last_field(stem, "fk");
  std::string_view time = take_last_field(stem, "sk");
  if (time.empty()) time = take_last_field(stem, "t");
  const std::string_view channel = take_last_field(stem, "-ch");
  if (channel.empty()) return false;
  const std::string_view record = take_last_field(stem, "rc");
  const std::string_view plane = take_last_field(stem, "p");
  const std::string_view field = take_last_field(stem, "f");
  const std::string_view with_well = stem;
  const std::optional<std::int64_t> column = to_integer(take_last_field(stem, "c"));
  const std::optional<std::int64_t> row = to_integer(take_last_field(stem, "r"));
  if (!row || !column || field.empty()) return false;

  std::string_view above = path.folders;
  std::string_view folder = take_last_folder(above);
  if (folder == with_well.substr(stem.size())) {
    ++place.own_folders;
    path.folders = above;
    folder = take_last_folder(above);
  }
  place.own_folders += equal_ignoring_case(folder, "images");
  place.acquisition.assign(path.folders).append(stem);
  place.add_well({*row, *column});
  place.add_site("field", field);
  place.add('T', time);
  place.add('Z', plane);
  place.add('C', channel);
  for (const std::string_view other : {record, fast_time, lifetime}) {
    place.add('I', other, AxisValue::Kind::kLooseNumber);
  }
  return true;
}

}  // namespace restride::naming
