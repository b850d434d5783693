// Other programs' streams are read, and these streams read by other programs, in tests/inputs and
// tests/formats. Here are the sizes and the damage that whole files seldom reach.

#include "codec/codec.h"

#include <gtest/gtest.h>
#include <zstd.h>

#include <random>
#include <string_view>
#include <vector>

#include "codec/blocked.h"
#include "codec/checksum.h"
#include "codec/chunk.h"
#include "codec/shuffle.h"

namespace restride {
namespace {

using Bytes = std::vector<std::byte>;

Bytes bytes_from(std::initializer_list<int> values) {
  Bytes bytes;
  for (const int value : values) bytes.push_back(static_cast<std::byte>(value));
  return bytes;
}

/// Elements whose lowest `noisy` bytes are random, and whose others are constant.
Bytes noise(std::int64_t count, std::int64_t size, std::int64_t noisy) {
  std::minstd_rand random(count);
  Bytes bytes(count * size, std::byte{3});
  for (std::int64_t at = 0; at < count * size; ++at) {
    if (at % size < noisy) bytes[at] = static_cast<std::byte>(random() >> 8);
  }
  return bytes;
}

Bytes encode(const RowFormat& format, int level, const Bytes& pixels) {
  Bytes scratch(pixels.size());
  Bytes stored(encoded_bound(format.encoding, std::ssize(pixels)));
  const std::size_t length = encode_chunk(format, level, pixels, scratch, stored);
  EXPECT_LE(length, stored.size());
  stored.resize(length);
  return stored;
}

TEST(Codecs, GiveBackChunksOfEverySizeWithinTheirBound) {
  using enum Codec;
  for (const Codec codec : {kBlosc, kBloscLz4, kZlib, kGzip, kZstd}) {
    for (const DType type : {DType::kUint8, DType::kUint16, DType::kFloat32, DType::kFloat64}) {
      const std::int64_t size = size_of(type);
      for (const std::int64_t count : {1L, 7L, 127L, 128L, 129L, 5003L, 540'000 / size + 1}) {
        for (const std::int64_t noisy : {0L, size / 2, size}) {
          SCOPED_TRACE(testing::Message() << compressor_of(codec)->name << ' ' << count << " x "
                                          << size << ", noisy " << noisy);
          RowFormat format{Encoding::plain(size), type, count};
          format.encoding.codec = codec;
          format.encoding.shuffled = codec != kBlosc && codec != kBloscLz4;
          const Bytes pixels = noise(count, size, noisy);
          const Bytes stored = encode(format, count == 5003 ? 9 : kFastLevel, pixels);
          Bytes decoded(pixels.size());
          ASSERT_TRUE(decode_chunk(format, stored, decoded));
          ASSERT_TRUE(decoded == pixels);
          if (count > 5003) {
            EXPECT_LE(std::ssize(stored), count * noisy + count * size / 20);
          }
          EXPECT_FALSE(decode_chunk(format, std::span(stored).first(stored.size() / 2), decoded));
        }
      }
    }
  }
}

TEST(Codecs, RefuseABloscFrameOfAnotherSize) {
  const Bytes stored = encode({{.codec = Codec::kBlosc, .bits = 8}}, kFastLevel, noise(500, 1, 0));
  for (const std::size_t size : {499, 501}) {
    Bytes decoded(size);
    EXPECT_FALSE(kBloscCompressor.decompress(stored, decoded));
  }
}

/// With a checksum and no size, as a streaming writer makes it.
Bytes streamed_zstd(const Bytes& plain) {
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                     ZSTD_freeCCtx);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_contentSizeFlag, 0);
  Bytes stored(ZSTD_compressBound(plain.size()));
  stored.resize(
      ZSTD_compress2(context.get(), stored.data(), stored.size(), plain.data(), plain.size()));
  return stored;
}

TEST(Codecs, TakeAZstdStripWithAnyPadding) {
  const Bytes plain = noise(200'000, 2, 1);
  Bytes stored = streamed_zstd(plain);
  stored.resize(stored.size() + 3);
  for (const std::int64_t padding : {0, 1, 16 << 10, 300'000}) {
    Bytes decoded(plain.size() - padding);
    ASSERT_TRUE(kZstdCompressor.decompress(stored, decoded)) << padding;
    EXPECT_TRUE(std::ranges::equal(decoded, std::span(plain).first(decoded.size())));
    EXPECT_FALSE(kZstdCompressor.decompress(std::span(stored).first(stored.size() - 4), decoded));
  }
}

TEST(Codecs, DoNotTakeAZstdStripsDamageForPadding) {
  std::minstd_rand random(1);
  Bytes plain(50'000);
  for (std::byte& value : plain) value = static_cast<std::byte>(random() % 500 == 0 ? random() : 0);
  const Bytes sound = streamed_zstd(plain);
  Bytes decoded(plain.size());
  for (std::size_t bit = 0; bit < 8 * sound.size(); ++bit) {
    Bytes stored = sound;
    stored[bit / 8] ^= std::byte{1} << bit % 8;
    ASSERT_TRUE(!kZstdCompressor.decompress(stored, decoded) || decoded == plain) << bit;
  }
}

TEST(Codecs, UnshuffleBitsOneByOne) {
  for (const std::int64_t size : {1, 2, 3, 4, 8}) {
    constexpr std::int64_t kCount = 8 * 37;
    const Bytes elements = noise(kCount, size, size);
    Bytes planes(elements.size());
    for (std::int64_t at = 0; at < kCount; ++at) {
      for (std::int64_t bit = 0; bit < 8 * size; ++bit) {
        const std::byte value = elements[at * size + bit / 8] >> bit % 8 & std::byte{1};
        planes[(bit * kCount + at) / 8] |= value << at % 8;
      }
    }
    Bytes decoded(elements.size());
    unshuffle_bits(planes, size, decoded);
    EXPECT_TRUE(decoded == elements) << size;
  }
}

TEST(Codecs, RefuseEveryShortenedStream) {
  const auto check = [](const Bytes& stream, const Bytes& expected, const auto& decode) {
    Bytes decoded(expected.size());
    ASSERT_TRUE(decode(stream, decoded));
    EXPECT_TRUE(decoded == expected);
    for (auto end = stream.begin(); end != stream.end(); ++end) {
      EXPECT_FALSE(decode(Bytes(stream.begin(), end), decoded));
    }
    decoded.pop_back();
    EXPECT_FALSE(decode(stream, decoded));
  };
  check(bytes_from({1, 5, 6, 0x20, 1, 0xe0, 0, 0}),
        bytes_from({5, 6, 5, 6, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5}), kLzfCompressor.decompress);
  check(bytes_from({2, 0, 0, 0, 0x20, 5, 6}), bytes_from({5, 6}), kLz4Compressor.decompress);
  check(bytes_from({0, 0, 0, 0, 0, 0, 0, 3, 0, 0, 0, 2, 0, 0, 0, 3, 0x20, 5, 6, 0, 0, 0, 1, 7}),
        bytes_from({5, 6, 7}), decode_lz4_blocks);
  check(bytes_from(
            {0, 0, 0, 0, 0, 0, 0, 9, 0, 0, 0, 8, 0, 0, 0, 9, 0x80, 255, 1, 0, 0, 0, 0, 0, 0, 7}),
        bytes_from({3, 1, 1, 1, 1, 1, 1, 1, 7}), [](const Bytes& stream, Bytes& decoded) {
          return decode_bitshuffle(stream, 1, kLz4BlockCompressor, decoded);
        });
  Bytes decoded(4);
  EXPECT_FALSE(kLzfCompressor.decompress(bytes_from({0, 5, 0x20, 1}), decoded));
}

TEST(Checksums, MatchPublishedValues) {
  const auto passes = [](auto take, std::string_view text) {
    std::span bytes = std::as_bytes(std::span(text));
    return take(bytes) && bytes.size() == text.size() - 4;
  };
  EXPECT_TRUE(passes(take_crc32c, "123456789\x83\x92\x06\xe3"));
  EXPECT_FALSE(passes(take_crc32c, "123456788\x83\x92\x06\xe3"));
  EXPECT_TRUE(passes(take_fletcher32, "abcde\xc7\x29\xf0\x4f"));
  EXPECT_FALSE(passes(take_fletcher32, "abced\xc7\x29\xf0\x4f"));
  EXPECT_FALSE(passes(take_fletcher32, "abc"));
}

}  // namespace
}  // namespace restride
