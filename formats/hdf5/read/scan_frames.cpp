#include "formats/hdf5/read/scan_frames.h"

#include <algorithm>

#include "base/fail.h"

namespace restride::hdf5 {
namespace {

constexpr double kProjectionKey = 0;
constexpr double kFlatKey = 1;
constexpr double kDarkKey = 2;

std::string_view frames_name(InputRole role) {
  switch (role) {
    case InputRole::kOwnDark:
      return "darks";
    case InputRole::kOwnFirstFlat:
      return "flats before its first projection";
    case InputRole::kOwnLastFlat:
      return "flats after its last projection";
    default:
      return "flats";
  }
}

Place group_of(const Place& dataset) {
  const std::size_t slash = dataset.path.rfind('/');
  return {dataset.file,
          slash == dataset.path.npos || slash == 0 ? "/" : dataset.path.substr(0, slash)};
}

bool is_named_data(const Place& dataset) {
  return dataset.path.substr(dataset.path.rfind('/') + 1) == "data";
}

}  // namespace

void open_files_of_own_frames(Catalog& catalog, const Place& projections) {
  if (!is_named_data(projections)) return;
  for (const char* name : {"data_dark", "data_white"}) {
    try {
      if (auto frames = catalog.find(group_of(projections) / name, Detail::kStorage)) {
        catalog.lay_out(*frames);
      }
    } catch (const Error&) {
      // The projections can be read without them, and `auto` names the cause.
      continue;
    }
  }
}

Choice choose_own_frames(Catalog& catalog, const Place& projections, InputRole role) {
  const Place group = group_of(projections);
  const bool is_data = is_named_data(projections);
  if (is_data && catalog.find(group / "image_key")) return {projections, group};
  const Place frames = group / (role == InputRole::kOwnDark ? "data_dark" : "data_white");
  if (!is_data || !catalog.find(frames)) {
    fail(ErrorCode::kInvalidRequest, "`auto` finds no {} for {}: there is no {}",
         role == InputRole::kOwnDark ? "darks" : "flats", catalog.name_of(projections),
         is_data ? frames.path : "DXchange or NXtomo scan there");
  }
  if (role > InputRole::kOwnFlat) {
    fail(ErrorCode::kInvalidRequest,
         "--flat-after auto needs NXtomo: {} does not say which flats came after the scan",
         catalog.name_of(frames));
  }
  return {frames};
}

std::shared_ptr<const Layout> keyed_frames(Catalog& catalog, const Place& detector,
                                           const std::shared_ptr<const Layout>& frames,
                                           InputRole role) {
  // Only this tells alignment frames, as -1, from projections.
  const Place control = detector / "image_key_control";
  const Place place = catalog.find(control) ? control : detector / "image_key";
  const std::vector<double> keys = catalog.require(place, Detail::kValues).facts.values.numbers;
  const std::int64_t projections = std::ranges::count(keys, kProjectionKey);
  if (std::ssize(keys) != frames->shape[0] || projections == 0) {
    fail(ErrorCode::kBadData,
         "{} does not say which of the {} frames are projections: {} keys can be read, and {} are "
         "0. For all frames, give {}",
         catalog.name_of(place), frames->shape[0], keys.size(), projections,
         catalog.name_of(detector / "data"));
  }
  const double wanted = role < InputRole::kOwnDark    ? kProjectionKey
                        : role == InputRole::kOwnDark ? kDarkKey
                                                      : kFlatKey;
  auto first = role == InputRole::kOwnLastFlat
                   ? std::find(keys.rbegin(), keys.rend(), kProjectionKey).base()
                   : keys.begin();
  const auto last =
      role == InputRole::kOwnFirstFlat ? std::ranges::find(keys, kProjectionKey) : keys.end();
  Dims shape = frames->shape;
  shape[0] = 0;
  std::vector<Mapping> parts;
  while ((first = std::find(first, last, wanted)) != last) {
    const auto end = std::find_if(first, last, [&](double key) { return key != wanted; });
    Mapping& part = parts.emplace_back(Mapping{frames, whole_slabs(shape), whole_slabs(shape)});
    part.source[0] = {first - keys.begin(), end - first};
    part.target[0] = {shape[0], end - first};
    shape[0] += end - first;
    first = end;
  }
  if (parts.empty()) {
    fail(ErrorCode::kInvalidRequest, "`auto` finds no {} by {}", frames_name(role),
         catalog.name_of(place));
  }
  return catalog.assemble(shape, frames->dtype, 0, std::move(parts), frames->name);
}

}  // namespace restride::hdf5
