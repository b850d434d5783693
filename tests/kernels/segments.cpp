#include "tests/kernels/segments.h"

#include <gtest/gtest.h>

#include <bit>
#include <cstring>

#include "base/dtype.h"
#include "codec/chunk.h"

namespace restride::test {
namespace {

Bytes paint(Random& random, const StripFormat& format, Picture picture) {
  const std::int64_t size = (format.encoding.bits + 7) / 8;
  const std::uint64_t level = random.pick<std::uint64_t>({0, ~0ULL, random.bits()});
  Bytes samples(round_up(format.decoded_bytes(), size));
  Picture patch = picture;
  for (std::int64_t at = 0, patch_end = 0; at < std::ssize(samples); at += size) {
    if (picture == Picture::kPatches && at >= patch_end) {
      patch = random.pick({Picture::kNoise, Picture::kDim, Picture::kFlat});
      patch_end = at + random.between(1, random.pick({100, 5000, 60'000}));
    }
    std::uint64_t value = level;
    if (patch == Picture::kNoise) value = random.bits();
    if (patch == Picture::kDim) value += random.between(0, 3);
    std::memcpy(&samples[at], &value, size);
  }
  samples.resize(format.decoded_bytes());
  return samples;
}

Window any_window(Random& random, const StripFormat& format) {
  Window keep{.rows = format.rows, .columns = format.columns};
  if (random.one_in(3)) {
    keep.first_row = random.between(0, format.rows - 1);
    keep.row_step = random.between(1, 3);
    keep.rows = random.between(1, ceil_div(format.rows - keep.first_row, keep.row_step));
  }
  if (random.one_in(3)) {
    keep.first_column = random.between(0, format.columns - 1);
    keep.columns = random.between(1, format.columns - keep.first_column);
  }
  return keep;
}

Bytes kept_elements(const StoredSegment& segment, const Bytes& samples) {
  const Window& keep = segment.keep;
  const std::int64_t bits = segment.format.encoding.bits;
  const std::int64_t size = segment.element_size();
  Bytes kept(keep.rows * keep.columns * size);
  for (std::int64_t row = 0; row < keep.rows; ++row) {
    const std::byte* from =
        &samples[(keep.first_row + row * keep.row_step) * segment.format.row_bytes()];
    std::byte* to = &kept[row * keep.columns * size];
    if (bits == 8 * size) {
      std::memcpy(to, from + keep.first_column * size, keep.columns * size);
      continue;
    }
    for (std::int64_t column = 0, bit = keep.first_column * bits; column < keep.columns; ++column) {
      unsigned value = 0;
      for (const std::int64_t end = bit + bits; bit < end; ++bit) {
        value = value * 2 + (std::to_integer<unsigned>(from[bit / 8]) >> (7 - bit % 8) & 1);
      }
      std::memcpy(to + column * size, &value, size);
    }
  }
  return kept;
}

class CodeWriter {
 public:
  void put(std::int64_t code) {
    const int width = std::min<int>(12, std::bit_width(codes_since_clear_ + 258));
    for (int bit = width - 1; bit >= 0; --bit, ++bits_) {
      if (bits_ % 8 == 0) bytes_.emplace_back();
      bytes_.back() |= static_cast<std::byte>((code >> bit & 1) << (7 - bits_ % 8));
    }
    codes_since_clear_ = code == 256 ? 0 : codes_since_clear_ + 1;
  }
  const Bytes& bytes() const { return bytes_; }

 private:
  Bytes bytes_;
  std::int64_t bits_ = 0;
  std::uint64_t codes_since_clear_ = 0;
};

}  // namespace

StripFormat any_format(Random& random, std::int64_t max_bytes) {
  Encoding encoding{.codec = Codec::kLzw,
                    .bits = random.pick<std::uint8_t>({8, 16, 16, 16, 32, 64}),
                    .big_endian = random.one_in(3),
                    .samples = random.pick<std::uint16_t>({1, 1, 1, 2, 3, 4, 7})};
  if (random.one_in(4)) {
    encoding.bits = random.pick<std::uint8_t>({1, 4, 7, 9, 10, 12, 14, 15});
  } else if (random.one_in(2)) {
    encoding.predictor = 2;
  }
  const std::int64_t pixels =
      random.pick({random.between(1, 40), random.between(1, 1500), 16 * random.between(1, 128)});
  StripFormat format{encoding, 1, pixels * encoding.samples};
  format.rows = random.between(1, std::clamp<std::int64_t>(max_bytes / format.row_bytes(), 1, 999));
  return format;
}

StoredSegment store_picture(Random& random, const StripFormat& format, Picture picture) {
  StoredSegment segment{format, any_window(random, format)};
  const Codec codec = format.encoding.codec;
  const Bytes samples =
      codec == Codec::kZeros ? Bytes(format.decoded_bytes()) : paint(random, format, picture);
  segment.expected = kept_elements(segment, samples);
  if (codec != Codec::kZeros) segment.stored = bench::libtiff_encode(format, samples);
  if (codec == Codec::kNone) {
    // Undoing only the LZW leaves libtiff's differences and byte order.
    const StripFormat as_bytes{{.bits = 8}, format.rows, format.row_bytes()};
    segment.stored = bench::libtiff_decode(as_bytes, segment.stored).value();
  }
  return segment;
}

void consult_libtiff(StoredSegment& segment) {
  segment.expected = bench::libtiff_decode(segment.format, segment.stored);
  if (segment.expected) segment.expected = kept_elements(segment, *segment.expected);
}

void consult_host(StoredSegment& segment) {
  const StripFormat& format = segment.format;
  const std::int64_t size = segment.element_size();
  Bytes samples(format.decoded_bytes());
  // Packed samples stay packed, as libtiff gives them.
  const RowFormat rows =
      format.encoding.bits == 8 * size
          ? RowFormat{format.encoding, find_dtype('u', size).value(), format.columns}
          : RowFormat{
                {.codec = format.encoding.codec, .bits = 8}, DType::kUint8, format.row_bytes()};
  segment.expected.reset();
  if (decode_chunk(rows, segment.stored, samples))
    segment.expected = kept_elements(segment, samples);
}

void damage(Random& random, Bytes& stored) {
  for (std::int64_t changes = random.between(1, 3); changes > 0 && !stored.empty(); --changes) {
    const std::int64_t last = std::ssize(stored) - 1;
    const std::int64_t at = random.pick(
        {random.between(0, last), random.between(0, last), std::max(0L, last - changes), 0L});
    const auto noise = static_cast<std::byte>(random.bits());
    const std::int64_t kind = random.between(0, 5);
    if (kind <= 1) stored[at] ^= static_cast<std::byte>(1 << random.between(0, 7));
    if (kind == 2) std::fill_n(stored.begin() + at, std::min(last - at, 50L), noise);
    if (kind == 3) stored.resize(at);
    if (kind == 4) stored.insert(stored.end(), random.between(1, 9000), noise);
    if (kind == 5) stored.erase(stored.begin() + at);
  }
}

StoredSegment store_codes(Random& random, std::span<const std::int64_t> pieces, bool has_end_code) {
  CodeWriter writer;
  std::int64_t total = 0;
  const std::int64_t literal_odds = random.pick({2, 5, 200});
  const std::int64_t reach = random.pick({1, 3, 4096, 4096});
  for (const std::int64_t piece : pieces) {
    writer.put(256);
    std::vector<std::int64_t> lengths;
    for (std::int64_t index = 0; index < piece; ++index) {
      if (index == 0 || random.one_in(literal_odds)) {
        writer.put(random.between(0, 255));
        lengths.push_back(1);
      } else {
        const std::int64_t newest = std::min<std::int64_t>(index - 1, 4095 - 258);
        const std::int64_t parent = newest - random.between(0, std::min(reach - 1, newest));
        writer.put(258 + parent);
        lengths.push_back(lengths[parent] + 1);
      }
      total += lengths.back();
    }
  }
  if (has_end_code) writer.put(257);

  // Whatever does not fill a row is surplus.
  const std::int64_t columns = std::min<std::int64_t>(total, 1000);
  const StripFormat format{{.codec = Codec::kLzw, .bits = 8}, total / columns, columns};
  StoredSegment segment{format, {.rows = format.rows, .columns = columns}, writer.bytes()};
  consult_libtiff(segment);
  return segment;
}

std::optional<std::vector<Bytes>> decode_block(Backend& backend, Random& random,
                                               std::span<const StoredSegment> segments) {
  // Like tiles or like strips, so that a write outside a window spoils a neighbour.
  const bool side_by_side = segments.size() < 20 && random.one_in(2);
  BlockTask task;
  Bytes input;
  std::vector<EncodedSegment> encoded;
  std::vector<std::int64_t> first_rows;
  for (const StoredSegment& segment : segments) {
    const std::int64_t size = segment.element_size();
    const std::int64_t left = side_by_side ? round_up(task.row_bytes, size) : 0;
    first_rows.push_back(side_by_side ? 0 : task.rows);
    encoded.push_back({std::ssize(input), std::ssize(segment.stored), segment.format.encoding, size,
                       segment.format.rows, segment.format.columns, segment.keep, left});
    task.rows = std::max(task.rows, first_rows.back() + segment.keep.rows);
    task.row_bytes = std::max(task.row_bytes, left + segment.keep.columns * size);
    if (encoded.size() > 1 && segment.stored == segments[encoded.size() - 2].stored) {
      encoded.back().input_offset = encoded[encoded.size() - 2].input_offset;
      continue;
    }
    input.insert(input.end(), segment.stored.begin(), segment.stored.end());
    input.resize(input.size() + random.between(0, 3), static_cast<std::byte>(random.bits()));
  }
  input.resize(input.size() + 16);
  task.row_bytes = round_up(task.row_bytes, 8);
  task.pitch = random.one_in(3) ? task.row_bytes : backend.pitch_for(task.row_bytes);

  std::vector<Transform> transforms;
  std::vector<Bytes> results;
  for (std::size_t index = 0; index < encoded.size(); ++index) {
    EncodedSegment& segment = encoded[index];
    segment.staged_offset += first_rows[index] * task.pitch;
    const std::int64_t row_bytes = segment.keep.columns * segment.element_size;
    transforms.push_back(
        simplified({.source_type = DType::kUint8,
                    .source_offset = segment.staged_offset,
                    .target_offset = task.output_bytes,
                    .loops = {{segment.keep.rows, task.pitch, row_bytes}, {row_bytes, 1, 1}}}));
    task.output_bytes += std::ssize(results.emplace_back(segment.keep.rows * row_bytes));
  }

  const Bytes untouched(task.output_bytes, std::byte{0xA5});
  Bytes output = untouched;
  task.input = input;
  task.segments = encoded;
  task.transforms = transforms;
  task.output = output.data();
  if (!backend.prepare({.output_type = DType::kUint8})->run(task).decoded) {
    EXPECT_TRUE(output == untouched || output == Bytes(output.size()))
        << "a declined block shows what the card held before";
    return std::nullopt;
  }
  for (std::size_t index = 0; index < results.size(); ++index) {
    Bytes& result = results[index];
    std::memcpy(result.data(), &output[transforms[index].target_offset], result.size());
  }
  return results;
}

}  // namespace restride::test
