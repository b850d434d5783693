#include "array/sink.h"

#include <algorithm>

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

SinkNeeds ReceiverSink::begin(const ResultInfo& result) {
  result_ = result;
  receiver_.begin(result);
  SinkNeeds needs;
  if (receiver_.accepts_any_order()) {
    needs.order = SinkNeeds::Order::kConcurrent;
    needs.run_bytes = std::int64_t{64} << 10;
  }
  return needs;
}

void ReceiverSink::write(const Block& block) {
  for_each_run(block, result_.arrays.at(block.array),
               [&](std::int64_t offset, std::span<const std::byte> bytes) {
                 receiver_.receive(block.array, offset, bytes);
               });
}

}  // namespace restride
