#pragma once

// Reads all the codes of a piece at once. After a Clear code, the width and position of each code
// depend only on how many came before it.

#include <cstdint>

#include "kernels/cuda/decode/collectives.cuh"
#include "kernels/cuda/decode/launch.h"

namespace restride::gpu::lzw {

inline constexpr std::uint32_t kLiterals = 256;
inline constexpr std::uint32_t kClear = 256;
inline constexpr std::uint32_t kEndOfStream = 257;
inline constexpr std::uint32_t kFirstWidth = 9;

/// A piece's codes fill slots from 2 on. So code `256 + s` stands for slot s's string and one more
/// byte, and widths change at multiples of 256 slots, never within a thread.
inline constexpr std::uint32_t kFirstSlot = 2;
inline constexpr std::uint32_t kSlots = 4096;
inline constexpr std::uint32_t kSlotsPerThread = 8;
inline constexpr std::uint32_t kThreads = kSlots / kSlotsPerThread;

using Collective = BlockCollective<std::uint32_t, kThreads>;
using ThreadSlots = std::uint32_t[kSlotsPerThread];

__device__ inline int width_at(int slot) {
  return kFirstWidth + (slot >= 256) + (slot >= 768) + (slot >= 1792);
}

/// From the start of the piece; negative for the unused slots.
__device__ inline int bits_before(int slot) {
  return static_cast<int>(kFirstWidth) * (slot - static_cast<int>(kFirstSlot)) +
         max(slot - 256, 0) + max(slot - 768, 0) + max(slot - 1792, 0);
}

/// A segment's bits, high bit first. Positions count from the aligned word that it starts in. Every
/// read is checked, and gives zeros outside its words.
class BitStream {
 public:
  __device__ BitStream(const DecodeArguments& arguments, const SegmentJob& job)
      : words_(reinterpret_cast<const std::uint32_t*>(arguments.input) + (job.input_offset >> 2)),
        begin_(static_cast<int>(job.input_offset & 3) * 8),
        end_(begin_ + static_cast<int>(job.byte_count * 8)) {}

  __device__ int end() const { return end_; }
  /// Old-style streams, and any others that start otherwise, are left to the host.
  __device__ bool starts_with_clear() const { return has_clear_at(begin_, kFirstWidth); }
  __device__ int first_piece() const { return begin_ + kFirstWidth; }

  template <int Count>
  __device__ void read(int position, std::uint32_t (&bits)[Count]) const {
    std::uint32_t high = word(position >> 5);
#pragma unroll
    for (int at = 0; at < Count; ++at) {
      const std::uint32_t low = word((position >> 5) + at + 1);
      bits[at] = __funnelshift_l(low, high, position);
      high = low;
    }
  }

  __device__ bool has_clear_at(int position, int width) const {
    std::uint32_t bits[1];
    read(position, bits);
    return position + width <= end_ && bits[0] >> (32 - width) == kClear;
  }

 private:
  __device__ std::uint32_t word(int index) const {
    const bool is_inside = static_cast<unsigned>(index) < static_cast<unsigned>(end_ + 31) / 32;
    return is_inside ? __byte_perm(__ldg(words_ + index), 0, 0x0123) : 0;
  }

  const std::uint32_t* words_;
  int begin_;
  int end_;
};

/// A piece ends at a Clear code. The end code, a code that is not yet defined, the end of the data
/// and the end of the slots all end the stream instead, which is harmless if its rows are complete.
struct PieceEnd {
  std::uint32_t slot;
  bool is_clear;

  /// With the Clear code.
  __device__ int piece_bits() const { return bits_before(static_cast<int>(slot) + 1); }
};

/// Gives each thread its codes. Those in slots before the end refer only to earlier slots.
__device__ inline PieceEnd read_piece(const BitStream& stream, int first_bit, ThreadSlots& codes,
                                      Collective& collective) {
  const int first_slot = static_cast<int>(threadIdx.x * kSlotsPerThread);
  const int width = width_at(first_slot);
  const int position = first_bit + bits_before(first_slot);
  const int bits_left = stream.end() - position;

  std::uint32_t end = Collective::kNone;
  if (bits_left > 0) {
    std::uint32_t bits[3];
    static_assert(kSlotsPerThread * 12 == sizeof(bits) * 8);
    stream.read(position, bits);
#pragma unroll
    for (std::uint32_t& code : codes) {
      code = bits[0] >> (32 - width);
      bits[0] = __funnelshift_l(bits[1], bits[0], width);
      bits[1] = __funnelshift_l(bits[2], bits[1], width);
      bits[2] <<= width;
    }
    if (first_slot == 0) codes[0] = codes[1] = 0;
    if (bits_left < width * static_cast<int>(kSlotsPerThread)) {
#pragma unroll
      for (int at = 0; at < static_cast<int>(kSlotsPerThread); ++at) {
        if ((at + 1) * width > bits_left) codes[at] = kEndOfStream;
      }
    }
#pragma unroll
    for (int at = kSlotsPerThread - 1; at >= 0; --at) {
      const std::uint32_t slot = first_slot + at;
      const std::uint32_t parent = codes[at] - kLiterals;
      const bool is_defined = parent >= kFirstSlot && parent < slot;
      if (codes[at] >= kLiterals && !is_defined) end = slot << 16 | codes[at];
    }
  } else {
    end = first_slot << 16 | kEndOfStream;
  }

  end = collective.first(end);
  if (end == Collective::kNone) return {kSlots, false};
  return {end >> 16, (end & 0xFFFF) == kClear};
}

}  // namespace restride::gpu::lzw
