// Reads the headers of a zstd frame and of its blocks (RFC 8878, 3.1.1).

#include <algorithm>
#include <array>
#include <optional>

#include "base/box.h"
#include "kernels/cuda/decode/lz/batch.h"

namespace restride::gpu::lz {
namespace {

constexpr std::uint32_t kMagic = 0xFD2FB528;
constexpr int kLeastWindowLog = 10;
/// libzstd's limit on 32-bit hosts, and so the least that it has anywhere.
constexpr int kHighestWindowLog = 30;

/// Blocks, literals and tables are numbered alike. No block is kAsBefore.
enum Kind { kRaw, kRepeated, kCompressed, kAsBefore };

/// Takes bytes from a range. Past its end it gives zeros, and is no longer sound.
class Cursor {
 public:
  Cursor(const std::byte* stream, Range range) : stream_(stream), rest_(range) {}

  bool is_sound() const { return is_sound_; }
  Range rest() const { return rest_; }
  std::uint32_t left() const { return rest_.end - rest_.begin; }
  std::uint32_t peek() const {
    return left() == 0 ? 0 : std::to_integer<std::uint32_t>(stream_[rest_.begin]);
  }

  Range take(std::uint32_t bytes) {
    is_sound_ = is_sound_ && bytes <= left();
    const std::uint32_t begin = rest_.begin;
    rest_.begin += std::min(bytes, left());
    return {begin, rest_.begin};
  }

  std::uint64_t number(std::uint32_t bytes) {
    const Range range = take(bytes);
    std::uint64_t value = 0;
    for (std::uint32_t at = range.end; at > range.begin; --at) {
      value = value << 8 | std::to_integer<std::uint64_t>(stream_[at - 1]);
    }
    return value;
  }

  Cursor part(std::uint32_t bytes) { return {stream_, take(bytes)}; }

 private:
  const std::byte* stream_;
  Range rest_;
  bool is_sound_ = true;
};

bool read_frame_header(Cursor& frame, Stream& stream) {
  if (frame.number(4) != kMagic) return false;
  const std::uint64_t flags = frame.number(1);
  constexpr std::uint64_t kReservedOrDictionary = 0x0b;
  if ((flags & kReservedOrDictionary) != 0) return false;
  stream.has_checksum = (flags & 0x04) != 0;
  const bool is_one_segment = (flags & 0x20) != 0;
  std::uint64_t window = stream.decoded_bytes;
  if (!is_one_segment) {
    const std::uint64_t descriptor = frame.number(1);
    const std::uint64_t log = kLeastWindowLog + descriptor / 8;
    if (log > kHighestWindowLog) return false;
    window = (8 + descriptor % 8) << (log - 3);
  }
  stream.block_limit = std::min<std::uint64_t>(window, kBlockBytes);
  if (flags >> 6 == 0 && !is_one_segment) return true;
  const std::uint32_t size_bytes = 1U << (flags >> 6);
  return frame.number(size_bytes) + (size_bytes == 2 ? 256 : 0) == stream.decoded_bytes;
}

/// Reads a frame's compressed blocks, which may take their tables from earlier ones.
class BlockReader {
 public:
  bool read(Cursor content, Block& block) {
    constexpr std::uint32_t kLeastBytes = 3;
    return content.left() >= kLeastBytes && content.left() < kBlockBytes &&
           read_literals(content, block) && read_sequences(content, block) &&
           block.literal_count + kShortestMatch * block.sequence_count <= kBlockBytes;
  }

 private:
  bool read_literals(Cursor& content, Block& block) {
    const std::uint32_t kind = content.peek() & 3;
    const std::uint32_t format = content.peek() >> 2 & 3;
    if (kind == kRaw || kind == kRepeated) {
      block.literal_count =
          format % 2 == 0 ? content.number(1) >> 3 : content.number(format == 1 ? 2 : 3) >> 4;
      block.kind = kind == kRaw ? Literals::kRaw : Literals::kRepeated;
      block.literals = content.take(kind == kRaw ? block.literal_count : 1);
      return true;
    }
    const std::uint32_t header_bytes = std::max(format + 2, 3U);
    const std::uint32_t size_bits = 4 * header_bytes - 2;
    const std::uint64_t sizes = content.number(header_bytes) >> 4;
    block.literal_count = sizes % (1U << size_bits);
    Cursor coded = content.part(sizes >> size_bits);
    if (kind == kCompressed) {
      const std::uint32_t header = coded.peek();
      tree_ = coded.take(1 + (header < 128 ? header : (header - 126) / 2));
    }
    if (!tree_ || !coded.is_sound()) return false;
    block.tree = *tree_;
    block.literals = coded.rest();
    block.kind = format == 0 ? Literals::kOneStream : Literals::kFourStreams;
    // Four streams have 6 bytes for their sizes, and libzstd asks for 6 literals.
    return format == 0 ? block.literal_count > 0 && coded.left() > 0
                       : block.literal_count >= 6 && coded.left() >= 6 + 4;
  }

  bool read_sequences(Cursor& content, Block& block) {
    const std::uint32_t first = content.number(1);
    if (first == 0) return content.is_sound() && content.left() == 0;
    block.sequence_count = first < 128   ? first
                           : first < 255 ? (first - 128) * 256 + content.number(1)
                                         : 0x7f00 + content.number(2);
    const std::uint32_t modes = content.peek();
    if (block.sequence_count == 0 || content.left() < 2 || modes % 4 != 0) return false;
    for (int code = 0; code < kCodes; ++code) {
      std::optional<Range>& section = sections_[code];
      if ((modes >> (6 - 2 * code) & 3) != kAsBefore) section = content.rest();
      if (!section) return false;
      block.sections[code] = *section;
    }
    block.sections[kCodes] = content.rest();
    return true;
  }

  std::optional<Range> tree_;
  std::array<std::optional<Range>, kCodes> sections_;
};

}  // namespace

bool add_zstd_frame(Batch& batch, Stream stream, std::span<const std::byte> stored) {
  Cursor frame(stored.data(), {0, stream.stored_bytes});
  if (!read_frame_header(frame, stream)) return false;
  BlockReader reader;
  // So that a damaged frame asks for no more room than a sound one can.
  std::int64_t least_bytes = 0;
  for (bool is_last = false; !is_last;) {
    const std::uint32_t header = frame.number(3);
    is_last = (header & 1) != 0;
    const std::uint32_t kind = header >> 1 & 3;
    const std::uint32_t size = header >> 3;
    const Cursor content = frame.part(kind == kRepeated ? 1 : size);
    if (!frame.is_sound() || kind == kAsBefore || size > stream.block_limit) return false;
    Block block = batch.new_block();
    if (kind != kCompressed) {
      block.literal_count = size;
      block.kind = kind == kRaw ? Literals::kRaw : Literals::kRepeated;
      block.literals = content.rest();
    } else if (!reader.read(content, block)) {
      return false;
    }
    least_bytes += block.literal_count + kShortestMatch * block.sequence_count;
    if (least_bytes > stream.decoded_bytes || batch.is_overfull()) return false;
    if (block.tree.end > 0) batch.literals += block.literal_count;
    if (block.sequence_count > 0)
      batch.sequences += round_up(block.sequence_count + 1, kSequenceGroup);
    batch.blocks.push_back(block);
  }
  batch.end_stream(stream);
  return frame.left() == (stream.has_checksum ? 4 : 0);
}

}  // namespace restride::gpu::lz
