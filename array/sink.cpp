#include "array/sink.h"

#include <algorithm>

#include "base/grid.h"

namespace restride {

Dims storage_shape(const ArrayInfo& array) {
  Dims shape = Dims::of(array.shape);
  if (array.layout == Layout::kColumnMajor) std::reverse(shape.begin(), shape.end());
  if (shape.empty() || array.byte_count <= 0) return shape;
  const std::int64_t rows = volume(shape) / shape.back();
  shape.back() = array.byte_count / rows / size_of(array.dtype);
  return shape;
}

void for_each_run(const Block& block, const ArrayInfo& array,
                  const std::function<void(std::int64_t, std::span<const std::byte>)>& visit) {
  const std::int64_t element_size = size_of(array.dtype);
  if (array.byte_count == kUnknownExtent) {
    if (!block.bytes.empty()) visit(block.box.origin[0] * element_size, block.bytes);
    return;
  }
  for_each_run(block.box, storage_shape(array), element_size,
               [&](std::int64_t offset, std::int64_t in_block, std::int64_t bytes) {
                 visit(offset, block.bytes.subspan(static_cast<std::size_t>(in_block),
                                                   static_cast<std::size_t>(bytes)));
               });
}

void for_each_chunk(const Block& block, const Dims& unit,
                    const std::function<void(const Dims&, std::span<const std::byte>)>& visit) {
  const Grid chunks = tiling(block.box.extent, unit);
  for (std::int64_t index = 0; index < std::ssize(block.chunks); ++index) {
    visit(chunks.box(index).moved(block.box.origin).origin, block.chunks[index]);
  }
}

SinkNeeds needs_of_stream(bool any_order, const ResultInfo& result) {
  if (!any_order || result.pack == Packing::kRagged || result.pack == Packing::kCsr) return {};
  // Each run is a message, and shorter ones would cost more than a second pass.
  return {.order = SinkNeeds::Order::kAny, .run_bytes = std::int64_t{256} << 10};
}

SinkNeeds ByteSink::needs(const ResultInfo&, std::size_t) const {
  if (!accepts_any_order()) return {};
  return {.order = SinkNeeds::Order::kConcurrent, .run_bytes = std::int64_t{64} << 10};
}

void ByteSink::begin(const ResultInfo& result) {
  result_ = result;
  open(result);
}

void ByteSink::write(const Block& block) {
  for_each_run(block, result_.arrays.at(block.array),
               [&](std::int64_t offset, std::span<const std::byte> bytes) {
                 receive(block.array, offset, bytes);
               });
}

}  // namespace restride
