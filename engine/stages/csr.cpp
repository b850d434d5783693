#include "engine/stages/csr.h"

namespace restride {

Compaction CsrWriter::compaction(std::int64_t first, std::int64_t elements,
                                 std::byte* buffer) const {
  std::byte* indices = buffer + encoder_.indices_offset(elements);
  auto* row_ends = reinterpret_cast<std::int64_t*>(buffer + encoder_.row_ends_offset(elements));
  const auto rows =
      static_cast<std::size_t>((first % encoder_.columns + elements) / encoder_.columns);
  return {encoder_.threshold,  encoder_.columns, first % encoder_.columns,
          encoder_.index_size, indices,          {row_ends, rows}};
}

Delivery CsrWriter::delivery(const Compaction& compaction, std::int64_t kept,
                             const std::shared_ptr<Buffer>& buffer) {
  return [this, compaction, kept, buffer] {
    static constexpr std::int64_t kFirstPointer = 0;
    if (pointers_written_ == 0) write(2, pointers_written_++, 1, &kFirstPointer, 8, buffer);
    write(0, values_written_, kept, buffer->bytes().data(), encoder_.value_size, buffer);
    write(1, values_written_, kept, compaction.indices, encoder_.index_size, buffer);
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

}  // namespace restride
