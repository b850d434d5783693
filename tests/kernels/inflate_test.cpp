// The GPU's Deflate decoder against zlib and libdeflate.

#include <gtest/gtest.h>
#include <zlib.h>

#include <bit>

#include "codec/codec.h"
#include "tests/kernels/gpu.h"
#include "tests/kernels/segments.h"

namespace restride::test {
namespace {

Bytef* for_zlib(const Bytes& bytes) {
  return reinterpret_cast<Bytef*>(const_cast<std::byte*>(bytes.data()));
}

int window_bits(Codec codec, int bits) { return codec == Codec::kGzip ? bits + 16 : bits; }

/// With any settings, which may change part-way, and any of gzip's optional fields.
Bytes deflate_with_zlib(Random& random, Codec codec, const Bytes& plain) {
  const auto any_level = [&] { return random.pick({0, 1, 3, 6, 6, 9}); };
  const auto any_strategy = [&] {
    return random.pick({0, 0, 0, Z_FILTERED, Z_HUFFMAN_ONLY, Z_RLE, Z_FIXED});
  };
  z_stream stream{};
  deflateInit2(&stream, any_level(), Z_DEFLATED, window_bits(codec, random.pick({9, 15, 15})),
               random.pick({1, 5, 8, 8, 9}), any_strategy());
  std::array<Bytef, 5> text{"text"};
  const auto maybe_text = [&] { return random.one_in(3) ? text.data() : nullptr; };
  gz_header header{.extra = maybe_text(),
                   .extra_len = 4,
                   .name = maybe_text(),
                   .comment = maybe_text(),
                   .hcrc = random.one_in(3) ? 1 : 0};
  if (codec == Codec::kGzip) deflateSetHeader(&stream, &header);
  Bytes stored(2 * plain.size() + 1000);
  stream.next_in = for_zlib(plain);
  stream.next_out = for_zlib(stored);
  stream.avail_out = stored.size();
  for (int changes = random.pick({0, 0, 3}); changes > 0; --changes) {
    stream.avail_in = random.between(0, static_cast<std::int64_t>(plain.size() - stream.total_in));
    deflate(&stream, random.pick({Z_BLOCK, Z_PARTIAL_FLUSH, Z_SYNC_FLUSH, Z_FULL_FLUSH}));
    deflateParams(&stream, any_level(), any_strategy());
  }
  stream.avail_in = plain.size() - stream.total_in;
  EXPECT_EQ(deflate(&stream, Z_FINISH), Z_STREAM_END);
  stored.resize(stream.total_out);
  deflateEnd(&stream);
  return stored;
}

/// By zlib, libdeflate or ISA-L.
Bytes deflate_anyhow(Random& random, Codec codec, const Bytes& plain) {
  if (random.one_in(2)) return deflate_with_zlib(random, codec, plain);
  const Compressor& compressor = *compressor_of(codec);
  Bytes stored(compressor.bound(std::ssize(plain)));
  stored.resize(compressor.compress(plain, stored, {random.pick({kFastLevel, 1, 6, 9})}));
  return stored;
}

bool zlib_takes(const StoredSegment& segment) {
  const Bytes plain(segment.format.decoded_bytes());
  z_stream stream{.next_in = for_zlib(segment.stored),
                  .avail_in = static_cast<uInt>(segment.stored.size()),
                  .next_out = for_zlib(plain),
                  .avail_out = static_cast<uInt>(plain.size())};
  inflateInit2(&stream, window_bits(segment.format.encoding.codec, 15));
  const bool ends = inflate(&stream, Z_FINISH) == Z_STREAM_END;
  inflateEnd(&stream);
  return ends && stream.avail_out == 0;
}

/// Copies of every length from up to a whole window back, among bytes of very unequal odds.
Bytes repetitive_bytes(Random& random, std::int64_t count) {
  Bytes bytes;
  const std::int64_t reach = random.pick({1, 7, 300, 32'768});
  while (std::ssize(bytes) < count) {
    for (std::int64_t left = random.pick({1, 1, 20}); left > 0; --left) {
      bytes.push_back(static_cast<std::byte>(std::countr_zero(random.bits() | 1 << 30) * 8 +
                                             random.between(0, 7)));
    }
    const std::int64_t most = std::min(reach, std::ssize(bytes));
    const std::int64_t distance = random.pick({most, random.between(1, most)});
    for (std::int64_t left = random.between(0, random.pick({5, 300, 3000})); left > 0; --left) {
      bytes.push_back(bytes[bytes.size() - distance]);
    }
  }
  bytes.resize(count);
  return bytes;
}

StoredSegment store_deflated(Random& random, StripFormat format) {
  format.encoding.codec = Codec::kNone;
  StoredSegment segment = store_picture(
      random, format,
      random.pick({Picture::kNoise, Picture::kDim, Picture::kFlat, Picture::kPatches}));
  if (random.one_in(3)) segment.stored = repetitive_bytes(random, format.decoded_bytes());
  Encoding& encoding = segment.format.encoding;
  encoding.codec = random.pick({Codec::kZlib, Codec::kGzip});
  segment.stored = deflate_anyhow(random, encoding.codec, segment.stored);
  consult_host(segment);
  return segment;
}

class Inflater : public GpuTest {
 protected:
  /// Whether the GPU took the block. Whatever it takes must be what the host gives.
  bool accepts(Random& random, const std::vector<StoredSegment>& segments) {
    const auto results = decode_block(*backend, random, segments);
    for (std::size_t index = 0; results && index < segments.size(); ++index) {
      EXPECT_TRUE((*results)[index] == segments[index].expected) << "segment " << index;
    }
    return results.has_value();
  }
};

TEST_F(Inflater, TakesAnyWritersStreams) {
  for_seeds(200, [&](Random& random) {
    std::vector<StoredSegment> segments(random.between(1, 6));
    const std::int64_t most = random.pick({100, 10'000, 200'000});
    for (StoredSegment& segment : segments) {
      segment = store_deflated(random, any_format(random, most));
    }
    EXPECT_TRUE(accepts(random, segments));
  });
}

TEST_F(Inflater, TakesLongStreamsAndThoseThatEndWithATile) {
  for_seeds(20, [&](Random& random) {
    const StripFormat format{{.predictor = 2, .bits = 16}, random.pick({1, 3, 24, 300, 600}), 2048};
    EXPECT_TRUE(accepts(random, {store_deflated(random, format)}));
  });
}

TEST_F(Inflater, UndoesTheShuffleAndTheFloatingPointPredictor) {
  for_seeds(150, [&](Random& random) {
    std::vector<StoredSegment> segments(random.between(1, 4));
    for (StoredSegment& segment : segments) {
      StripFormat format = any_format(random, 10'000);
      format.encoding.bits = random.pick<std::uint8_t>({8, 16, 32, 64});
      format.encoding.codec = Codec::kNone;
      segment = random.one_in(2) ? store_deflated(random, format)
                                 : store_picture(random, format, Picture::kNoise);
      Encoding& encoding = segment.format.encoding;
      encoding.shuffled = random.one_in(2);
      encoding.predictor = encoding.shuffled ? 1 : random.pick<std::uint8_t>({2, 3, 3});
      consult_host(segment);
    }
    EXPECT_TRUE(accepts(random, segments));
  });
}

TEST_F(Inflater, KeepsSeveralWindowsOfOneStream) {
  for_seeds(30, [&](Random& random) {
    StoredSegment segment = store_deflated(random, {{.bits = 16}, 60, 50});
    segment.format.encoding.shuffled = random.one_in(2);
    std::vector<StoredSegment> segments;
    for (const std::int64_t plane : {1, 2, 5}) {
      segment.keep = {10 * plane + 1, 4, 2, 3, 40};
      consult_host(segment);
      segments.push_back(segment);
    }
    EXPECT_TRUE(accepts(random, segments));
  });
}

TEST_F(Inflater, AgreesWithTheHostOnDamagedStreams) {
  for_seeds(1500, [&](Random& random) {
    StoredSegment segment =
        store_deflated(random, any_format(random, random.pick({300, 5000, 80'000})));
    if (random.one_in(3)) {
      // The headers are where the decoder's tables come from.
      const std::int64_t last = std::min<std::int64_t>(std::ssize(segment.stored) - 1, 80);
      segment.stored[random.between(0, last)] ^= static_cast<std::byte>(1 << random.between(0, 7));
    } else {
      damage(random, segment.stored);
    }
    consult_host(segment);
    const bool was_accepted = accepts(random, {segment});
    if (zlib_takes(segment)) {
      EXPECT_TRUE(was_accepted);
    }
  });
}

// A stream of over 1 MiB has the largest thread block.
TEST_F(Inflater, AgreesWithTheHostOnDamagedLongStreams) {
  for_seeds(8, [&](Random& random) {
    const StoredSegment sound = store_deflated(random, {{.bits = 16}, 260, 2048});
    for (int attempt = 0; attempt < 5; ++attempt) {
      StoredSegment segment = sound;
      damage(random, segment.stored);
      consult_host(segment);
      EXPECT_TRUE(accepts(random, {segment}) || !zlib_takes(segment));
    }
  });
}

TEST_F(Inflater, LeavesAStreamOfAnotherLengthToTheHost) {
  for_seeds(20, [&](Random& random) {
    StoredSegment segment = store_deflated(random, {{.bits = 8}, 50, 100});
    segment.format.rows += random.pick({-1, 1});
    segment.keep = {.rows = 1, .columns = 1};
    EXPECT_FALSE(accepts(random, {segment}));
  });
}

}  // namespace
}  // namespace restride::test
