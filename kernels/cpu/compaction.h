#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/backend.h"

namespace restride::cpu {

/// Moves the kept elements to the front, writes the compaction's indices and row ends, and returns
/// how many it kept.
std::int64_t compact_elements(const Compaction& compaction, DType type,
                              std::span<std::byte> elements);

}  // namespace restride::cpu
