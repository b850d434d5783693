// Finds the streams in a Blosc 1 frame, as c-blosc does.

#include <algorithm>

#include "base/box.h"
#include "codec/words.h"
#include "kernels/cuda/decode/lz/batch.h"

namespace restride::gpu::lz {
namespace {

constexpr std::int64_t kHeaderBytes = 16;
constexpr std::int64_t kLengthBytes = 4;
constexpr int kFrameVersion = 2;
constexpr int kCodecVersion = 1;
constexpr int kLz4Format = 1;
constexpr int kZstdFormat = 4;

constexpr int kShufflesBytes = 0x01;
constexpr int kIsCopied = 0x02;
constexpr int kShufflesBits = 0x04;
constexpr int kReservedFlag = 0x08;
constexpr int kNeverSplits = 0x10;

/// A whole block has a stream for each byte of an element, within these limits.
constexpr std::int64_t kMostSplits = 16;
constexpr std::int64_t kFewestToSplit = 128;
/// Below c-blosc's limit.
constexpr std::int64_t kLargestBlockBytes = 512 << 20;
/// c-blosc makes no blocks of under 128 bytes but to fit whole elements.
constexpr std::int64_t kSmallestBlockBytes = 64;

class BloscReader {
 public:
  /// `stored` is as long as the header says.
  BloscReader(Batch& batch, const Stream& frame, std::span<const std::byte> stored)
      : batch_(batch),
        frame_(frame),
        stored_(stored),
        flags_(std::to_integer<int>(stored[2])),
        element_size_(std::to_integer<int>(stored[3])),
        block_bytes_(word_at(8)) {}

  bool read() {
    const std::int64_t bytes = frame_.decoded_bytes;
    if (std::to_integer<int>(stored_[0]) != kFrameVersion || (flags_ & kReservedFlag) != 0 ||
        element_size_ == 0 || word_at(4) != bytes || block_bytes_ == 0 ||
        block_bytes_ > std::min(bytes, kLargestBlockBytes)) {
      return false;
    }
    if ((flags_ & kIsCopied) != 0) {
      Stream copied = frame_;
      copied.input_offset += kHeaderBytes;
      if (std::ssize(stored_) != kHeaderBytes + bytes) return false;
      add_raw(batch_, copied);
      return true;
    }
    const std::int64_t blocks = ceil_div(bytes, block_bytes_);
    if ((format() != kLz4Format && format() != kZstdFormat) ||
        std::to_integer<int>(stored_[1]) != kCodecVersion ||
        (blocks > 2 && block_bytes_ < kSmallestBlockBytes) ||
        kHeaderBytes + blocks * kLengthBytes > std::ssize(stored_)) {
      return false;
    }
    for (std::int64_t block = 0; block < blocks; ++block) {
      if (!read_block(block) || batch_.is_overfull()) return false;
    }
    return true;
  }

 private:
  int format() const { return flags_ >> 5; }
  std::int64_t word_at(std::int64_t at) const { return load_word<std::uint32_t>(&stored_[at], 0); }

  /// Where a block's streams go: to the planes, if it is shuffled.
  Stream place_block(std::int64_t start, std::int64_t bytes) {
    const std::int64_t output_offset = frame_.output_offset + start;
    const bool of_bytes = (flags_ & kShufflesBytes) != 0 && element_size_ > 1;
    const bool of_bits =
        !of_bytes && (flags_ & kShufflesBits) != 0 && bytes / element_size_ % 8 == 0;
    if (!of_bytes && !of_bits) return {.output_offset = output_offset};
    return add_shuffle(batch_, output_offset, bytes, element_size_, of_bits);
  }

  bool read_block(std::int64_t block) {
    const std::int64_t start = block * block_bytes_;
    const std::int64_t bytes = std::min(block_bytes_, frame_.decoded_bytes - start);
    const bool splits = (flags_ & kNeverSplits) == 0 && bytes == block_bytes_ &&
                        element_size_ <= kMostSplits && bytes / element_size_ >= kFewestToSplit;
    const std::int64_t streams = splits ? element_size_ : 1;
    if (bytes % streams != 0) return false;

    Stream stream = place_block(start, bytes);
    stream.decoded_bytes = bytes / streams;
    std::int64_t at = word_at(kHeaderBytes + block * kLengthBytes);
    for (std::int64_t split = 0; split < streams; ++split) {
      if (at + kLengthBytes > std::ssize(stored_)) return false;
      stream.stored_bytes = word_at(at);
      at += kLengthBytes;
      if (at + stream.stored_bytes > std::ssize(stored_)) return false;
      stream.input_offset = frame_.input_offset + at;
      if (stream.stored_bytes == stream.decoded_bytes) {
        add_raw(batch_, stream);
      } else if (format() == kLz4Format) {
        add_lz4(batch_, stream);
      } else if (!add_zstd_frame(batch_, stream, stored_.subspan(at, stream.stored_bytes))) {
        return false;
      }
      at += stream.stored_bytes;
      stream.output_offset += stream.decoded_bytes;
    }
    return true;
  }

  Batch& batch_;
  Stream frame_;
  std::span<const std::byte> stored_;
  int flags_;
  std::int64_t element_size_;
  std::int64_t block_bytes_;
};

}  // namespace

bool add_blosc_frame(Batch& batch, Stream frame, std::span<const std::byte> stored) {
  if (std::ssize(stored) < kHeaderBytes) return false;
  const std::int64_t length = load_word<std::uint32_t>(stored.data(), 3);
  return length >= kHeaderBytes && length <= std::ssize(stored) &&
         BloscReader(batch, frame, stored.first(length)).read();
}

}  // namespace restride::gpu::lz
