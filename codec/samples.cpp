#include "codec/samples.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

#include "base/dtype.h"
#include "codec/words.h"

namespace restride {
namespace {

/// The 64 bits that start at any bit. It reads 9 bytes.
std::uint64_t bits_at(const std::byte* row, std::int64_t bit) {
  const std::byte* start = row + bit / 8;
  return __builtin_bswap64(load_word<std::uint64_t>(start, 0)) << bit % 8 |
         std::to_integer<std::uint64_t>(start[8]) >> (8 - bit % 8);
}

template <typename Word>
void unpack_row(const std::byte* packed, std::int64_t count, int bits, std::byte* row) {
  constexpr std::int64_t kPerLoad = 8 / sizeof(Word);
  std::int64_t at = 0;
  for (; at + kPerLoad <= count; at += kPerLoad) {
    std::uint64_t window = bits_at(packed, at * bits);
    for (std::int64_t sample = 0; sample < kPerLoad; ++sample, window <<= bits) {
      store_word(row, at + sample, static_cast<Word>(window >> (64 - bits)));
    }
  }
  for (; at < count; ++at) {
    store_word(row, at, static_cast<Word>(bits_at(packed, at * bits) >> (64 - bits)));
  }
}

template <typename Word>
void extend_sign(std::byte* row, std::int64_t count, int bits) {
  const auto sign = static_cast<Word>(Word{1} << (bits - 1));
  for (std::int64_t at = 0; at < count; ++at) {
    store_word(row, at, static_cast<Word>((load_word<Word>(row, at) ^ sign) - sign));
  }
}

/// A sign, 7 bits of exponent biased by 63, and 16 bits of fraction.
float widen_float24(std::uint32_t bits) {
  const auto exponent = static_cast<int>(bits >> 16 & 0x7f);
  const std::uint32_t fraction = bits & 0xffff;
  float magnitude = std::ldexp(
      static_cast<float>(exponent == 0 ? 2 * fraction : fraction | 0x10000), exponent - 63 - 16);
  if (exponent == 0x7f) magnitude = std::bit_cast<float>(0x7f800000U | fraction << 7);
  return (bits & 0x800000) != 0 ? -magnitude : magnitude;
}

void unpack_row24(const std::byte* packed, std::int64_t count, bool floating, std::byte* row) {
  for (std::int64_t at = 0; at < count; ++at) {
    const std::uint32_t value = load_word<std::uint32_t>(packed + 3 * at, 0) & 0xffffff;
    store_word(row, at, floating ? std::bit_cast<std::uint32_t>(widen_float24(value)) : value);
  }
}

}  // namespace

void swap_bytes(std::span<std::byte> bytes, std::int64_t size) {
  std::byte* const data = bytes.data();
  const std::int64_t count = std::ssize(bytes) / size;
  for (std::int64_t at = 0; size == 2 && at < count; ++at) {
    store_word(data, at, __builtin_bswap16(load_word<std::uint16_t>(data, at)));
  }
  for (std::int64_t at = 0; size == 3 && at < count; ++at)
    std::swap(data[3 * at], data[3 * at + 2]);
  for (std::int64_t at = 0; size == 4 && at < count; ++at) {
    store_word(data, at, __builtin_bswap32(load_word<std::uint32_t>(data, at)));
  }
  for (std::int64_t at = 0; size == 8 && at < count; ++at) {
    store_word(data, at, __builtin_bswap64(load_word<std::uint64_t>(data, at)));
  }
}

void unpack_samples(const RowFormat& format, std::span<const std::byte> packed,
                    std::span<std::byte> pixels) {
  const std::int64_t count = format.columns;
  const std::int64_t size = size_of(format.dtype);
  const std::int64_t row_bytes = format.stored_row_bytes();
  const char kind = kind_of(format.dtype);
  // The copy lets loads run past a row's end, and with the last row first, rows widen in place.
  std::vector<std::byte> copy(row_bytes + 16);
  for (std::int64_t index = std::ssize(packed) / row_bytes; index-- > 0;) {
    std::memcpy(copy.data(), packed.data() + index * row_bytes, row_bytes);
    std::byte* row = pixels.data() + index * count * size;
    with_word(size, [&](auto word) {
      if (format.encoding.bits == 24) {
        unpack_row24(copy.data(), count, kind == 'f', row);
      } else {
        unpack_row<decltype(word)>(copy.data(), count, format.encoding.bits, row);
      }
      if (kind == 'i') extend_sign<decltype(word)>(row, count, format.encoding.bits);
    });
  }
}

}  // namespace restride
