#pragma once

#include <cstdint>

#include "kernels/cuda/decode/lzw_codes.cuh"

namespace restride::gpu::lzw {

/// The strings of one piece, built by a whole thread block in shared memory.
class StringTable {
 public:
  /// Returns the piece's decoded size. A barrier must follow before `write`.
  __device__ std::uint32_t build(const ThreadSlots& codes, std::uint32_t end_slot) {
    const std::uint32_t first_slot = threadIdx.x * kSlotsPerThread;
    ThreadSlots links;
#pragma unroll
    for (std::uint32_t at = 0; at < kSlotsPerThread; ++at) {
      links[at] = first_slot + at < end_slot ? 1 << 16 | codes[at] : 0;
    }
    if (first_slot == 0) links[0] = links[1] = 0;
    follow_to_literals(links);

    std::uint32_t bytes = 0;
#pragma unroll
    for (const std::uint32_t link : links) bytes += link >> 16;
    const std::uint32_t next_link = entries_[(first_slot + kSlotsPerThread) % kSlots];
    std::uint32_t total = 0;
    ends_[threadIdx.x] = collective_.running_sum(bytes, total);

#pragma unroll
    for (std::uint32_t at = 0; at < kSlotsPerThread; ++at) {
      const std::uint32_t next = at + 1 < kSlotsPerThread ? links[at + 1] : next_link;
      links[at] = codes[at] << kCodeShift | links[at] >> 8 | (next & 0xFF);
    }
    store(links);
    return total;
  }

  /// Writes the piece's bytes from `begin` to `end`, of which the first goes to `target`. This is
  /// one thread's work; any range will do, so threads get equal ones however long the strings are.
  __device__ void write(std::uint32_t begin, std::uint32_t end, std::uint8_t* target) const {
    Cursor cursor = cursor_before(end);
    std::uint8_t* at = target + (end - begin);
    while (at > target && reinterpret_cast<std::uintptr_t>(at) % sizeof(uint4) != 0) {
      *--at = previous_byte(cursor);
    }
    for (std::uint32_t left = (at - target) / sizeof(uint4); left > 0; --left) {
      uint4 vector;
      vector.w = previous_word(cursor);
      vector.z = previous_word(cursor);
      vector.y = previous_word(cursor);
      vector.x = previous_word(cursor);
      at -= sizeof(uint4);
      *reinterpret_cast<uint4*>(at) = vector;
    }
    while (at > target) *--at = previous_byte(cursor);
  }

 private:
  /// An entry is a slot's code (12 bits), its string's length (12) and the next slot's first byte.
  static constexpr int kCodeShift = 20;

  /// Strings unwind from their last byte, so the output is made backwards.
  struct Cursor {
    std::uint32_t slot;
    /// Stands for what is left of the slot's string.
    std::uint32_t code;
  };

  __device__ void store(const ThreadSlots& values) {
    auto* mine = reinterpret_cast<uint4*>(entries_ + threadIdx.x * kSlotsPerThread);
#pragma unroll
    for (std::uint32_t at = 0; at < kSlotsPerThread; at += 4) {
      mine[at / 4] = {values[at], values[at + 1], values[at + 2], values[at + 3]};
    }
  }

  /// A link is a count of steps (16 bits) and the code that they lead to. It ends up as the
  /// string's length and first byte. Links jump over each other, so flat images, whose chains are
  /// thousands long, take only a few more rounds than noise.
  __device__ void follow_to_literals(ThreadSlots& links) {
    constexpr std::uint32_t kNotLiteral = 0xFF00;
    constexpr int kJumpsPerRound = 2;
    const auto is_pending = [&] {
      std::uint32_t all = 0;
#pragma unroll
      for (const std::uint32_t link : links) all |= link;
      return (all & kNotLiteral) != 0;
    };

    store(links);
    for (bool pending = is_pending(); __syncthreads_or(pending) != 0; pending = is_pending()) {
#pragma unroll
      for (int jump = 0; jump < kJumpsPerRound; ++jump) {
        if (!pending) break;
#pragma unroll
        for (std::uint32_t& link : links) {
          if ((link & kNotLiteral) == 0) continue;
          link = (link & 0xFFFF0000) + entries_[(link & 0xFFFF) - kLiterals];
        }
      }
      __syncthreads();
      if (pending) store(links);
    }
  }

  __device__ Cursor cursor_before(std::uint32_t position) const {
    std::uint32_t thread = 0;
#pragma unroll
    for (std::uint32_t step = kThreads / 2; step > 0; step /= 2) {
      if (ends_[thread + step - 1] < position) thread += step;
    }
    std::uint32_t slot = (thread + 1) * kSlotsPerThread;
    std::uint32_t excess = ends_[thread] - position;
    std::uint32_t entry = 0;
    for (;;) {
      entry = entries_[--slot];
      const std::uint32_t length = entry >> 8 & 0xFFF;
      if (length > excess) break;
      excess -= length;
    }
    Cursor cursor{slot, entry >> kCodeShift};
    for (; excess > 0; --excess) cursor.code = entries_[cursor.code - kLiterals] >> kCodeShift;
    return cursor;
  }

  /// In the low byte of the result.
  __device__ std::uint32_t previous_byte(Cursor& cursor) const {
    const std::uint32_t code = cursor.code;
    const bool is_literal = code < kLiterals;
    if (is_literal) --cursor.slot;
    const std::uint32_t entry = entries_[is_literal ? cursor.slot : code - kLiterals];
    cursor.code = entry >> kCodeShift;
    return is_literal ? code : entry;
  }

  __device__ std::uint32_t previous_word(Cursor& cursor) const {
    std::uint32_t word = previous_byte(cursor);
#pragma unroll
    for (int byte = 1; byte < 4; ++byte) word = __byte_perm(word, previous_byte(cursor), 0x2104);
    return word;
  }

  alignas(uint4) std::uint32_t entries_[kSlots];
  /// Where each thread's strings end in the piece's output.
  std::uint32_t ends_[kThreads];
  Collective collective_;
};

}  // namespace restride::gpu::lzw
