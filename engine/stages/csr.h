#pragma once

#include <cstdint>

#include "array/sink.h"
#include "engine/executor.h"

namespace restride {

/// The CSR encoder of one job, which writes its three arrays.
class CsrWriter {
 public:
  CsrWriter(Sink& sink, const CsrEncoder& encoder) : sink_(sink), encoder_(encoder) {}

  /// For the block that holds `elements` values from position `first` of the flattened result.
  Compaction compaction(std::int64_t first, std::int64_t elements, std::byte* buffer) const;

  /// Deliveries must run in ascending order.
  Delivery delivery(const Compaction& compaction, std::int64_t kept,
                    const std::shared_ptr<Buffer>& buffer);

  std::int64_t values_written() const { return values_written_; }

 private:
  void write(std::size_t array, std::int64_t first, std::int64_t count, const void* data,
             std::int64_t element_size, std::shared_ptr<const void> owner);

  Sink& sink_;
  CsrEncoder encoder_;
  std::int64_t values_written_ = 0;
  std::int64_t pointers_written_ = 0;
};

}  // namespace restride
