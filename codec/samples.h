#pragma once

// Byte order and bit packing.

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/box.h"
#include "codec/encoding.h"
#include "restride/dtype.h"

namespace restride {

/// The rows of a chunk. Columns count elements, so interleaved samples are columns.
struct RowFormat {
  Encoding encoding;
  DType dtype = DType::kUint8;
  std::int64_t columns = 0;

  bool packed() const { return encoding.bits != 8 * size_of(dtype); }
  /// Before compression.
  std::int64_t stored_row_bytes() const { return ceil_div(columns * encoding.bits, 8); }
};

/// Reverses each `size` bytes.
void swap_bytes(std::span<std::byte> bytes, std::int64_t size);

/// Widens rows of packed samples. `packed` may be the start of `pixels`.
void unpack_samples(const RowFormat& format, std::span<const std::byte> packed,
                    std::span<std::byte> pixels);

}  // namespace restride
