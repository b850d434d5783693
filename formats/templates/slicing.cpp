#include "formats/templates/slicing.h"

#include <algorithm>
#include <vector>

#include "base/fail.h"
#include "base/grid.h"
#include "base/text.h"

namespace restride {
namespace {

/// Whether an axis that the result lacks counts as one of size 1. Beside an I, it more likely
/// means that.
bool may_be_absent(char axis, const std::string& present) {
  if (axis == 'I') return present.find_first_not_of("YXS") == std::string::npos;
  return (axis == 'T' || axis == 'Z' || axis == 'C') && present.find('I') == std::string::npos;
}

void check_slicing(const ResultInfo& result, const std::string& axes) {
  if (result.arrays.size() != 1) {
    fail(ErrorCode::kInvalidRequest,
         "a ragged or CSR result is not cut along axes: -o takes only {{series}}, for all series");
  }
  const ArrayInfo& array = result.arrays[0];
  const std::string shown = format_axes(array.axes, array.shape);
  for (const char axis : axes) {
    if (array.axes.find(axis) != std::string::npos || may_be_absent(axis, array.axes)) continue;
    fail(ErrorCode::kInvalidRequest,
         "-o names the axis {0}, but the result is {1}: name one of those, {2}or write "
         "{{{{{0}}}}} for the braces themselves",
         axis, shown,
         array.axes.find('I') == std::string::npos
             ? ""
             : fmt::format("add --axes auto if the input records {0} or --rename I={0} if each "
                           "frame is one, ",
                           axis));
  }
  if (array.byte_count == 0) fail(ErrorCode::kInvalidRequest, "the result {} is empty", shown);
}

}  // namespace

Slicing::Slicing(const ResultInfo& result, const std::string& axes)
    : axes_(axes), extents_(axes.size(), 1), slice_(result) {
  check_slicing(result, axes);
  ArrayInfo& array = slice_.arrays[0];
  const bool is_reversed = array.layout == Layout::kColumnMajor;
  const Dims stored = storage_shape(array);
  const std::string names =
      is_reversed ? std::string(array.axes.rbegin(), array.axes.rend()) : array.axes;
  for (std::size_t field = 0; field < axes.size(); ++field) {
    const char axis = axes[field];
    if (names.find(axis) == std::string::npos) continue;
    fields_.push_back(field);
    named_.push_back(names.find(axis));
    extents_[field] = array.shape[array.axes.find(axis)];
    if (stored[named_.back()] != extents_[field]) {
      fail(ErrorCode::kInvalidRequest, "--row-align pads the axis {}, so -o cannot name it", axis);
    }
  }
  for (std::size_t at = 0; at < names.size(); ++at) {
    if (axes.find(names[at]) == std::string::npos) kept_.push_back(at);
  }
  for (const std::size_t field : fields_) {
    const char axis = axes[field];
    const std::size_t at = array.axes.find(axis);
    array.axes.erase(at, 1);
    array.shape.erase(array.shape.begin() + static_cast<std::ptrdiff_t>(at));
    std::erase_if(array.pixel_sizes, [&](const PixelSize& pixel) { return pixel.axis == axis; });
    std::erase_if(array.origins, [&](const Origin& origin) { return origin.axis == axis; });
  }
  const Dims strides = dense_strides(narrowed(stored), size_of(array.dtype));
  array.strides.assign(strides.begin(), strides.end());
  if (is_reversed) std::ranges::reverse(array.strides);
  array.byte_count /= volume(extents_);
  slice_.axes = array.axes;
  slice_.shape = array.shape;
}

ResultInfo Slicing::slice(const Dims& indices) const {
  ResultInfo slice = slice_;
  std::vector<Channel>& channels = slice.arrays[0].channels;
  if (const std::size_t at = axes_.find('C'); at != std::string::npos && !channels.empty()) {
    channels = std::vector{channels.at(indices[at])};
  }
  return slice;
}

Box Slicing::named(const Box& box) const {
  Box along = Box::whole(extents_);
  for (std::size_t at = 0; at < named_.size(); ++at) {
    along.origin[fields_[at]] = box.origin[named_[at]];
    along.extent[fields_[at]] = box.extent[named_[at]];
  }
  return along;
}

Dims Slicing::narrowed(const Dims& all) const {
  Dims own;
  for (const std::size_t at : kept_) own.push_back(all[at]);
  return own;
}

Dims Slicing::widened(const Dims& own, std::int64_t value) const {
  Dims all(named_.size() + kept_.size(), value);
  for (std::size_t at = 0; at < own.size(); ++at) all[kept_[at]] = own[at];
  return all;
}

Dims Slicing::unit_for_dense(const SinkNeeds& own, std::int64_t memory_bytes) const {
  // With this many, what is kept of each unfinished slice would add up.
  constexpr std::int64_t kManySlices = 8192;
  const ArrayInfo& array = slice_.arrays[0];
  const Dims shape = storage_shape(array);
  if (!own.unit.empty()) return widened(own.unit, 1);
  const std::int64_t most_bytes = memory_bytes / 16;
  if (volume(extents_) > kManySlices && array.byte_count <= most_bytes) return widened(shape, 1);
  if (kept_.empty() || kept_[0] == named_.size()) return {};
  // A run of the whole array goes through many slices, and would give each only a few bytes.
  const std::int64_t run = std::min(own.run_bytes, most_bytes) / size_of(array.dtype);
  return widened(units_per_box(shape, Dims(shape.size(), 1), run), 1);
}

SinkNeeds Slicing::needs(const SinkNeeds& own, std::int64_t memory_bytes) const {
  SinkNeeds whole = own;
  if (!own.encoding) {
    whole.unit = unit_for_dense(own, memory_bytes);
    return whole;
  }
  whole.unit = widened(own.unit, 1);
  for (Dims& unit : whole.level_units) unit = widened(unit, 1);
  whole.halving.factors = widened(own.halving.factors, 1);
  whole.file_extent =
      widened(own.file_extent.empty() ? storage_shape(slice_.arrays[0]) : own.file_extent, 1);
  if (own.channel_axis) {
    whole.channel_axis = kept_[*own.channel_axis];
  } else if (own.wants_windows) {
    for (std::size_t at = 0; at < named_.size(); ++at) {
      if (axes_[fields_[at]] == 'C') whole.channel_axis = named_[at];
    }
  }
  return whole;
}

std::span<const DisplayWindow> Slicing::windows(std::span<const DisplayWindow> all,
                                                const Dims& indices) const {
  const std::size_t at = axes_.find('C');
  const bool has_own_channels = slice_.axes.find('S') != std::string::npos;
  return at == std::string::npos || has_own_channels ? all : all.subspan(indices[at], 1);
}

std::int64_t Slicing::forward(const Block& block, const Dims& indices, const SinkNeeds& own,
                              Sink& sink) const {
  // Within the block.
  Box part = Box::whole(block.box.extent);
  for (std::size_t at = 0; at < named_.size(); ++at) {
    part.origin[named_[at]] = indices[fields_[at]] - block.box.origin[named_[at]];
    part.extent[named_[at]] = 1;
  }
  if (!own.encoding) {
    forward_dense(block, part, own, sink);
    return volume(part.extent);
  }
  const Dims unit = widened(own.unit_of(block.level), 1);
  Dims in_block;
  Dims in_part;
  for (std::size_t at = 0; at < unit.size(); ++at) {
    in_block.push_back(ceil_div(block.box.extent[at], unit[at]));
    in_part.push_back(ceil_div(part.extent[at], unit[at]));
  }
  std::vector<std::span<const std::byte>> chunks;
  for_each_run({part.origin, in_part}, in_block, 1,
               [&](std::int64_t first, std::int64_t, std::int64_t count) {
                 const std::span run = block.chunks.subspan(first, count);
                 chunks.insert(chunks.end(), run.begin(), run.end());
               });
  sink.write({.box = {narrowed(block.box.origin), narrowed(part.extent)},
              .chunks = chunks,
              .level = block.level});
  return volume(part.extent);
}

void Slicing::forward_dense(const Block& block, const Box& part, const SinkNeeds& own,
                            Sink& sink) const {
  // What is gathered is outside the budget.
  constexpr std::int64_t kGatheredBytes = 256 << 10;
  const std::int64_t size = size_of(slice_.arrays[0].dtype);
  const Dims strides = dense_strides(block.box.extent, size);
  Dims extent = part.extent;
  if (!is_contiguous(extent, block.box.extent)) {
    extent = widened(own.unit, 1);
    const Dims counts = units_per_box(part.extent, extent, kGatheredBytes / size / volume(extent));
    for (std::size_t at = 0; at < extent.size(); ++at) extent[at] *= counts[at];
  }
  const Grid pieces = tiling(part.extent, extent);
  std::vector<std::byte> gathered;
  for (std::int64_t number = 0; number < pieces.size(); ++number) {
    const Box piece = pieces.box(number).moved(part.origin);
    Block given{.box = {narrowed(piece.moved(block.box.origin).origin), narrowed(piece.extent)}};
    if (is_contiguous(piece.extent, block.box.extent)) {
      given.bytes = block.bytes.subspan(dot(piece.origin, strides), volume(piece.extent) * size);
    } else {
      gathered.resize(volume(piece.extent) * size);
      copy_box(piece, size, block.bytes.data(), block.box.extent, gathered.data(), piece.extent);
      given.bytes = gathered;
    }
    sink.write(given);
  }
}

}  // namespace restride
