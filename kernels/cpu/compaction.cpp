#include "kernels/cpu/compaction.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "kernels/cpu/value_kernels.h"

namespace restride::cpu {
namespace {

/// Writes every element and advances only past the kept ones: noise would defeat a branch.
template <std::int64_t Size, typename Index>
std::int64_t compact_sized(const Compaction& compaction, DType type, std::span<std::byte> bytes) {
  const auto widen = value_kernels<double>().widen;
  const bool has_threshold = compaction.threshold.has_value();
  const double threshold = compaction.threshold.value_or(0);
  std::byte* elements = bytes.data();
  std::byte* indices = compaction.indices;
  const std::int64_t total = std::ssize(bytes) / Size;

  std::array<double, 1024> values;
  std::int64_t kept = 0;
  std::int64_t column = compaction.first_column;
  std::size_t row = 0;
  for (std::int64_t first = 0; first < total;) {
    const std::int64_t count =
        std::min({std::ssize(values), total - first, compaction.columns - column});
    widen(type, elements + first * Size, values.data(), count);
    for (std::int64_t at = 0; at < count; ++at) {
      const auto index = static_cast<Index>(column + at);
      std::memmove(elements + kept * Size, elements + (first + at) * Size, Size);
      std::memcpy(indices + kept * sizeof(Index), &index, sizeof(Index));
      kept += (has_threshold ? values[at] > threshold : values[at] != 0) ? 1 : 0;
    }
    first += count;
    column += count;
    if (column == compaction.columns) {
      compaction.row_ends[row++] = kept;
      column = 0;
    }
  }
  return kept;
}

template <typename Index>
auto compactor_for(std::int64_t size) {
  if (size == 1) return compact_sized<1, Index>;
  if (size == 2) return compact_sized<2, Index>;
  if (size == 4) return compact_sized<4, Index>;
  return compact_sized<8, Index>;
}

}  // namespace

std::int64_t compact_elements(const Compaction& compaction, DType type,
                              std::span<std::byte> elements) {
  const auto compact = compaction.index_size == 4 ? compactor_for<std::int32_t>(size_of(type))
                                                  : compactor_for<std::int64_t>(size_of(type));
  return compact(compaction, type, elements);
}

}  // namespace restride::cpu
