#include "formats/zarr/image_layout.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "formats/compression.h"

namespace restride {
namespace {

constexpr TileShape kSquareTile{"YX", 512};
constexpr TileShape kCubicTile{"ZYX", 64};
/// An automatic pyramid ends with a level whose Y and X are at most this.
constexpr std::int64_t kSmallLevelSide = 256;

void check_ome_axes(const ArrayInfo& array) {
  const auto refuse = [&](std::string_view advice) {
    fail(ErrorCode::kInvalidRequest, "OME-Zarr cannot hold {}: {}, or write plain .zarr",
         format_axes(array.axes, array.shape), advice);
  };
  std::string time;
  std::string other;
  std::string space;
  for (const char axis : array.axes) {
    const bool is_space = axis == 'Z' || axis == 'Y' || axis == 'X';
    (axis == 'T' ? time : is_space ? space : other) += axis;
  }
  if (space.size() < 2) refuse("it needs two or three of the axes Z, Y and X; keep them");
  if (other.size() > 1) {
    refuse(fmt::format(
        "it has one axis besides T, Z, Y and X, not the {} of {}; name the frames' axes as in "
        "--axes T,Z=5,C=2, drop one as in --select {}=0",
        other.size(), other, other.back()));
  }
  if (const std::string order = time + other + space; order != array.axes) {
    refuse(fmt::format("its axes go time, channel, space; use --order {} or no --order", order));
  }
}

bool has_axis(const ArrayInfo& array, char axis) {
  return array.axes.find(axis) != std::string::npos;
}

const TileShape& tile_for(const ArrayInfo& array, const PyramidOptions& pyramid) {
  if (!pyramid.halves_z.value_or(false)) return kSquareTile;
  if (!has_axis(array, 'Z') && has_axis(array, 'I')) {
    fail(ErrorCode::kInvalidRequest,
         "--level-axes ZYX needs an axis Z, and the result is {}: name it with --rename I=Z",
         format_axes(array.axes, array.shape));
  }
  return has_axis(array, 'Z') ? kCubicTile : kSquareTile;
}

bool is_small_level(const std::string& axes, const Dims& shape) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if ((axes[axis] == 'Y' || axes[axis] == 'X') && shape[axis] > kSmallLevelSide) return false;
  }
  return true;
}

}  // namespace

ChunkEncoding zarr_encoding(const OutputOptions& options, DType dtype) {
  if (options.compression == Codec::kLzw) {
    fail(ErrorCode::kInvalidRequest,
         "Zarr has no LZW: use --compression blosc, blosc-lz4, zstd, deflate or none");
  }
  ChunkEncoding stored = chosen_encoding(options, Codec::kBlosc, dtype);
  if (stored.encoding.codec == Codec::kZlib) stored.encoding.codec = Codec::kGzip;
  stored.pads_edges = stored.skips_zeros = true;
  return stored;
}

ZarrImageLayout::ZarrImageLayout(const ArrayInfo& result, const OutputOptions& options, bool as_ome)
    : array(result),
      is_ome(as_ome),
      version(zarr_version(options)),
      stored(zarr_encoding(options, result.dtype)) {
  Dims shape = Dims::of(array.shape);
  if (!is_ome) {
    levels.push_back({shape, choose_chunking(array, options)});
    return;
  }
  check_ome_axes(array);
  const PyramidOptions& pyramid = options.pyramid;
  const TileShape& tile = tile_for(array, pyramid);
  for (const char axis : array.axes) {
    halving.factors.push_back(tile.axes.find(axis) == std::string_view::npos ? 1 : 2);
  }
  halving.nearest = pyramid.nearest.value_or(false);
  // A tile that is flat along the fastest axis would be gathered one element at a time.
  const bool is_z_fastest = array.axes.ends_with('Z');
  levels.push_back({shape, choose_chunking(array, options, is_z_fastest ? kCubicTile : tile)});
  const int count = pyramid.levels.value_or(0);
  while (count == 0 ? !is_small_level(array.axes, shape) : std::ssize(levels) < count) {
    shape = halving.of(shape);
    const Dims chunk = Box::whole(levels[0].chunking.chunk).clipped(shape).extent;
    levels.push_back({shape, with_shards(shape, chunk, size_of(array.dtype))});
  }
}

SinkNeeds ZarrImageLayout::needs() const {
  SinkNeeds needs{.order = SinkNeeds::Order::kConcurrent,
                  .unit = levels[0].chunking.chunk,
                  .encoding = stored,
                  .halving = halving,
                  .wants_windows = is_ome};
  for (const Level& level : std::span(levels).subspan(1)) {
    needs.level_units.push_back(level.chunking.chunk);
  }
  if (const std::size_t axis = array.axes.find_first_of("CS");
      is_ome && axis != std::string::npos) {
    needs.channel_axis = axis;
  }
  needs.file_extent = is_sharded() ? levels[0].chunking.shard() : needs.unit;
  return needs;
}

}  // namespace restride
