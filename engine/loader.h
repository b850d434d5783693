#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "array/source.h"
#include "kernels/backend.h"
#include "plan/staging.h"

namespace restride {

/// The scratch that `load_rows` needs for a source.
std::int64_t load_scratch_bytes(const Storage& storage);

/// Reads and decodes the staged rows, densely, touching only segments that hold some of them.
/// Returns the bytes read.
std::int64_t load_rows(const Source& source, const Staging& staging, std::span<std::byte> rows,
                       std::span<std::byte> scratch);

/// Stored bytes, for the back end to decode into staged rows.
struct EncodedBlock {
  std::vector<EncodedSegment> segments;
  std::span<const std::byte> input;
};

/// Has no segments, and reads nothing, if the back end does not take them all or they do not fit.
EncodedBlock load_encoded(const Source& source, const Staging& staging, std::int64_t pitch,
                          const Backend& backend, std::span<std::byte> buffer);

}  // namespace restride
