#pragma once

#include <cstdint>
#include <vector>

#include "restride/client.h"

namespace restride {

/// 0, 1, 2, ... with a prime period, so that no two rows are alike.
inline std::vector<std::uint16_t> ramp(std::size_t count) {
  std::vector<std::uint16_t> values(count);
  for (std::size_t index = 0; index < count; ++index) values[index] = index % 65'521;
  return values;
}

template <typename T>
std::vector<T> values_of(const Result& result, std::size_t array) {
  const auto* first = reinterpret_cast<const T*>(result.data.at(array).get());
  return {first, first + result.summary.result.arrays.at(array).byte_count / sizeof(T)};
}

}  // namespace restride
