#include "engine/csr_writer.h"

namespace restride {

CsrWriter::CsrWriter(Sink& sink, const ResultInfo& result, std::optional<double> threshold)
    : sink_(sink),
      threshold_(threshold),
      columns_(result.shape.at(1)),
      value_size_(size_of(result.arrays.at(0).dtype)),
      index_size_(size_of(result.arrays.at(1).dtype)) {}

std::int64_t CsrWriter::buffer_bytes(std::int64_t elements) const {
  return round_up(elements * value_size_, 16) + round_up(elements * index_size_, 16) +
         (elements / columns_ + 1) * 8;
}

Compaction CsrWriter::compaction(std::int64_t first, std::int64_t elements,
                                 std::byte* buffer) const {
  std::byte* indices = buffer + round_up(elements * value_size_, 16);
  auto* row_ends = reinterpret_cast<std::int64_t*>(indices + round_up(elements * index_size_, 16));
  const auto rows = static_cast<std::size_t>((first % columns_ + elements) / columns_);
  return {threshold_, columns_, first % columns_, index_size_, indices, {row_ends, rows}};
}

Delivery CsrWriter::delivery(const Compaction& compaction, std::int64_t kept,
                             const std::shared_ptr<Buffer>& buffer) {
  return [this, compaction, kept, buffer] {
    static constexpr std::int64_t kFirstPointer = 0;
    if (pointers_written_ == 0) write(2, pointers_written_++, 1, &kFirstPointer, 8, buffer);
    write(0, values_written_, kept, buffer->bytes().data(), value_size_, buffer);
    write(1, values_written_, kept, compaction.indices, index_size_, buffer);
    for (std::int64_t& end : compaction.row_ends) end += values_written_;
    const std::int64_t rows = std::ssize(compaction.row_ends);
    write(2, pointers_written_, rows, compaction.row_ends.data(), 8, buffer);
    values_written_ += kept;
    pointers_written_ += rows;
  };
}

void CsrWriter::write(std::size_t array, std::int64_t first, std::int64_t count, const void* data,
                      std::int64_t element_size, std::shared_ptr<const void> owner) {
  if (count == 0) return;
  sink_.write(
      {array,
       {{first}, {count}},
       {static_cast<const std::byte*>(data), static_cast<std::size_t>(count * element_size)},
       std::move(owner)});
}

void CsrWriter::complete(ResultInfo& result) const {
  for (ArrayInfo& array : result.arrays) {
    if (array.byte_count != kUnknownExtent) continue;
    array.shape = {values_written_};
    array.byte_count = values_written_ * size_of(array.dtype);
  }
}

}  // namespace restride
