#include "formats/lzw_encoder.h"

#include <array>
#include <bit>
#include <cstring>

namespace restride {
namespace {

constexpr std::uint32_t kClear = 256;
constexpr std::uint32_t kEnd = 257;
constexpr std::uint32_t kFirstFree = 258;
/// Where libtiff clears the table, and so where every reader expects it.
constexpr std::uint32_t kFull = 4094;
constexpr int kCodeBits = 12;
constexpr int kHashBits = 14;

/// Writes codes high bit first, each as wide as the next free one.
class CodeWriter {
 public:
  explicit CodeWriter(std::byte* output) : out_(output) {}

  void put(std::uint32_t code, std::uint32_t next_free) {
    const auto width = static_cast<unsigned>(std::bit_width(next_free));
    pending_ = pending_ << width | code;
    count_ += width;
    // Storing a whole word needs no branch, and covers the last byte's padding too.
    const std::uint64_t word = __builtin_bswap64(pending_ << (64 - count_));
    std::memcpy(out_, &word, sizeof word);
    out_ += count_ / 8;
    count_ %= 8;
  }

  std::byte* end() const { return out_ + (count_ > 0 ? 1 : 0); }

 private:
  std::byte* out_;
  std::uint64_t pending_ = 0;
  unsigned count_ = 0;
};

}  // namespace

std::size_t encode_lzw(std::span<const std::byte> input, std::byte* output) {
  // An entry is a prefix's code, the byte after it and their code; 0 is free.
  std::array<std::uint32_t, 1 << kHashBits> table{};
  CodeWriter writer(output);
  std::uint32_t next_free = kFirstFree;
  const auto emit = [&](std::uint32_t code) {
    writer.put(code, next_free);
    if (++next_free < kFull) return;
    writer.put(kClear, next_free);
    table.fill(0);
    next_free = kFirstFree;
  };

  writer.put(kClear, next_free);
  auto prefix = std::to_integer<std::uint32_t>(input[0]);
  for (const std::byte byte : input.subspan(1)) {
    const std::uint32_t key = prefix << 8 | std::to_integer<std::uint32_t>(byte);
    std::uint32_t at = key * 0x9e3779b1U >> (32 - kHashBits);
    while (table[at] != 0 && table[at] >> kCodeBits != key) at = (at + 1) % table.size();
    if (table[at] != 0) {
      prefix = table[at] % (1U << kCodeBits);
      continue;
    }
    table[at] = key << kCodeBits | next_free;
    emit(prefix);
    prefix = std::to_integer<std::uint32_t>(byte);
  }
  emit(prefix);
  writer.put(kEnd, next_free);
  return static_cast<std::size_t>(writer.end() - output);
}

}  // namespace restride
