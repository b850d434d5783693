#pragma once

// What containers hold outside themselves, for sizing caches.

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace restride {

/// What one allocation takes, with glibc's header and rounding.
constexpr std::int64_t allocated_bytes(std::size_t size) {
  return size == 0 ? 0 : static_cast<std::int64_t>(size <= 24 ? 32 : (size + 23) / 16 * 16);
}

inline std::int64_t heap_bytes(const std::string& text) {
  return text.capacity() > std::string().capacity() ? allocated_bytes(text.capacity() + 1) : 0;
}

/// Without what the elements hold in turn.
template <typename Element>
std::int64_t heap_bytes(const std::vector<Element>& elements) {
  return allocated_bytes(elements.capacity() * sizeof(Element));
}

}  // namespace restride
