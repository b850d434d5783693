#include "codec/predictor.h"

#include <vector>

#include "codec/words.h"

namespace restride {
namespace {

/// Each sample's sum stays in a register, so that no step waits for the store before it.
template <typename Word>
void accumulate(std::byte* row, std::int64_t count, std::int64_t distance) {
  for (std::int64_t sample = 0; sample < distance; ++sample) {
    Word sum = 0;
#pragma GCC unroll 4
    for (std::int64_t at = sample; at < count; at += distance) {
      sum += load_word<Word>(row, at);
      store_word(row, at, sum);
    }
  }
}

/// The floating-point predictor stores a row as planes of bytes, the most significant first.
void gather_byte_planes(std::byte* row, std::int64_t count, std::int64_t size,
                        std::vector<std::byte>& planes) {
  planes.assign(row, row + count * size);
  for (std::int64_t plane = 0; plane < size; ++plane) {
    const std::byte* from = planes.data() + plane * count;
    for (std::int64_t at = 0; at < count; ++at) row[at * size + size - 1 - plane] = from[at];
  }
}

template <typename Word>
void subtract_neighbours(const std::byte* row, std::int64_t count, std::int64_t distance,
                         std::byte* out) {
  std::memcpy(out, row, distance * sizeof(Word));
  for (std::int64_t at = distance; at < count; ++at) {
    store_word(out, at,
               static_cast<Word>(load_word<Word>(row, at) - load_word<Word>(row, at - distance)));
  }
}

}  // namespace

void undo_predictor(const RowFormat& format, std::span<std::byte> rows) {
  const Encoding& encoding = format.encoding;
  if (encoding.predictor == 1) return;
  const std::int64_t size = encoding.bits / 8;
  const std::int64_t count = format.columns;
  std::vector<std::byte> planes;
  for (std::byte* row = rows.data(); row < rows.data() + rows.size(); row += count * size) {
    if (encoding.predictor == 2) {
      with_word(size, [&](auto word) { accumulate<decltype(word)>(row, count, encoding.samples); });
    } else {
      accumulate<std::uint8_t>(row, count * size, encoding.samples);
      gather_byte_planes(row, count, size, planes);
    }
  }
}

void take_differences(const RowFormat& format, std::span<const std::byte> rows, std::byte* out) {
  for (std::int64_t at = 0; at < std::ssize(rows); at += format.stored_row_bytes()) {
    with_word(size_of(format.dtype), [&](auto word) {
      subtract_neighbours<decltype(word)>(&rows[at], format.columns, format.encoding.samples,
                                          out + at);
    });
  }
}

}  // namespace restride
