#pragma once

#include <cstdint>
#include <optional>

#include "array/sink.h"
#include "engine/executor.h"

namespace restride {

/// Makes the three CSR arrays from ascending blocks of a dense result. A block's output buffer
/// holds its values, then its column indices, then its row ends.
class CsrWriter {
 public:
  CsrWriter(Sink& sink, const ResultInfo& result, std::optional<double> threshold);

  std::int64_t buffer_bytes(std::int64_t elements) const;

  /// For the block that holds `elements` values from position `first` of the flattened result.
  Compaction compaction(std::int64_t first, std::int64_t elements, std::byte* buffer) const;

  /// Deliveries must run in ascending order.
  Delivery delivery(const Compaction& compaction, std::int64_t kept,
                    const std::shared_ptr<Buffer>& buffer);

  /// Fills in the lengths that are now known.
  void complete(ResultInfo& result) const;

 private:
  void write(std::size_t array, std::int64_t first, std::int64_t count, const void* data,
             std::int64_t element_size, std::shared_ptr<const void> owner);

  Sink& sink_;
  std::optional<double> threshold_;
  std::int64_t columns_;
  std::int64_t value_size_;
  std::int64_t index_size_;
  std::int64_t values_written_ = 0;
  std::int64_t pointers_written_ = 0;
};

}  // namespace restride
