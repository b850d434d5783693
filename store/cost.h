#pragma once

#include <cstdint>

#include "base/descriptor.h"

namespace restride {

/// What reading from a store costs. The defaults are those of a local disk.
struct StoreCost {
  /// Reading through a gap of this size takes about as long as one more request.
  std::int64_t gap_bytes = 8 << 10;
  /// Requests longer than this gain nothing.
  std::int64_t request_bytes = 256 << 10;
  /// The requests of one batch that are worth having in flight, once they have to wait.
  int concurrency = 8;
  /// Coming back to a file takes about as long as reading this much. 0 while all files stay open.
  std::int64_t reopen_bytes = 0;
};

/// By the kind of file system that holds the file.
StoreCost cost_of(const Descriptor& file);

}  // namespace restride
