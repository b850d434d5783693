#pragma once

#include <cstdint>

namespace restride {

/// Calls `visit` with a value of the unsigned type that has `size` bytes.
template <typename Visit>
void with_size(std::int64_t size, Visit visit) {
  if (size == 1) return visit(std::uint8_t{});
  if (size == 2) return visit(std::uint16_t{});
  if (size == 4) return visit(std::uint32_t{});
  visit(std::uint64_t{});
}

}  // namespace restride
