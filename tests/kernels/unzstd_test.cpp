// The GPU's decoders of zstd, LZ4 and Blosc against libzstd and c-blosc.

#include <blosc.h>
#include <gtest/gtest.h>

#include "base/box.h"
#include "bench/device.h"
#include "codec/codec.h"
#include "kernels/cuda/decode/lz/lz_plan.h"
#include "tests/kernels/gpu.h"
#include "tests/kernels/lz_streams.h"

namespace restride::test::lz {
namespace {

using bench::DeviceBuffer;

/// Samples of one codec as a block. Its buffers are as short as they may be, for compute-sanitizer.
class SampleBlock {
 public:
  SampleBlock(Random& random, const std::vector<Sample>& samples)
      : plan_(gpu::plan_lz(samples[0].codec, samples[0].element_size)) {
    for (const Sample& sample : samples) {
      input_.resize(input_.size() + random.pick({0, 0, 1, 2, 3, 13}), std::byte{0xff});
      jobs_.push_back({std::ssize(input_), output_bytes_,
                       static_cast<std::uint32_t>(sample.stored.size()),
                       static_cast<std::uint32_t>(sample.plain.size())});
      is_planned_ = is_planned_ && plan_->add(jobs_.back(), sample.stored);
      input_.insert(input_.end(), sample.stored.begin(), sample.stored.end());
      output_bytes_ += round_up(std::ssize(sample.plain), 16);
    }
    input_.resize(input_.size() + 16, std::byte{0xff});
  }

  bool is_planned() const { return is_planned_; }

  /// Nothing if the block is declined.
  std::optional<std::vector<Bytes>> decode(Random& random) {
    if (!is_planned_) return std::nullopt;
    const DeviceBuffer table(plan_->table());
    const DeviceBuffer input(input_);
    const DeviceBuffer output(Bytes(output_bytes_, kPoison));
    const DeviceBuffer workspace(plan_->workspace_bytes());
    workspace.randomize(random.bits());
    std::uint32_t failed = 0;
    const DeviceBuffer flag(std::as_bytes(std::span(&failed, 1)));
    plan_->launch({table.data(), reinterpret_cast<const std::uint8_t*>(input.data()),
                   reinterpret_cast<std::uint8_t*>(output.data()), workspace.data(),
                   reinterpret_cast<std::uint32_t*>(flag.data())},
                  nullptr);
    flag.download(std::as_writable_bytes(std::span(&failed, 1)));
    if (failed != 0) return std::nullopt;
    Bytes all(output_bytes_);
    output.download(all);
    std::vector<Bytes> results;
    for (const gpu::StreamJob& job : jobs_) {
      const auto first = all.begin() + job.output_offset;
      results.emplace_back(first, first + job.decoded_bytes);
    }
    return results;
  }

 private:
  static constexpr std::byte kPoison{0xA5};

  std::unique_ptr<gpu::StreamPlan> plan_;
  std::vector<gpu::StreamJob> jobs_;
  Bytes input_;
  std::int64_t output_bytes_ = 0;
  bool is_planned_ = true;
};

Bytes any_bytes(Random& random, std::int64_t most) {
  return make_content(random, any_content(random), random.between(1, most));
}

void mutate_stream(Random& random, Bytes& stored) {
  // The headers and tables are at the start, and bit streams are read from the end.
  const std::int64_t last = std::ssize(stored) - 1;
  const std::int64_t near = random.between(0, std::min(random.pick({20L, 200L}), last));
  const std::int64_t at = random.pick({near, last - near, random.between(0, last)});
  if (random.one_in(12)) {
    stored.resize(random.one_in(2) ? at + 1 : last + 2);
  } else if (random.one_in(3)) {
    stored[at] = static_cast<std::byte>(random.pick<std::uint64_t>({0, 255, random.bits()}));
  } else {
    stored[at] ^= std::byte{1} << random.between(0, 7);
  }
}

class Unzstd : public GpuTest {
 protected:
  using Writer = Sample (*)(Random&, Bytes);

  static void expect_decoded(Random& random, const std::vector<Sample>& samples) {
    const auto results = SampleBlock(random, samples).decode(random);
    ASSERT_TRUE(results) << "declined";
    for (std::size_t index = 0; index < samples.size(); ++index) {
      EXPECT_TRUE((*results)[index] == samples[index].plain)
          << "stream " << index << " of " << samples[index].plain.size() << " bytes";
    }
  }

  static void check_sound_streams(Writer write, int seeds = 150) {
    for_seeds(seeds, [&](Random& random) {
      std::vector<Sample> samples(random.between(1, 6));
      for (Sample& sample : samples) {
        sample = write(random, any_bytes(random, random.pick({40, 600, 20'000, 20'000, 400'000})));
      }
      expect_decoded(random, samples);
    });
  }

  static void check_damaged_streams(Writer write, int seeds = 100) {
    int taken = 0;
    int declined = 0;
    for_seeds(seeds, [&](Random& random) {
      const Sample sound =
          write(random, any_bytes(random, random.pick({300, 3000, 20'000, 300'000})));
      for (int attempt = 0; attempt < 20; ++attempt) {
        Sample sample = sound;
        do {
          mutate_stream(random, sample.stored);
        } while (random.one_in(4));
        const auto results = SampleBlock(random, {sample}).decode(random);
        ++(results ? taken : declined);
        EXPECT_TRUE(!results || results->front() == library_result(sample))
            << "attempt " << attempt;
      }
    });
    EXPECT_GT(taken, 0);
    EXPECT_GT(declined, 0);
  }
};

TEST_F(Unzstd, TakesWhatLibzstdWrites) { check_sound_streams(any_zstd_sample); }

TEST_F(Unzstd, TakesWhatBloscWrites) { check_sound_streams(any_blosc_sample); }

constexpr std::array kFilterWriters{
    any_filter_sample<Codec::kLz4, 1>,           any_filter_sample<Codec::kLz4Blocks, 1>,
    any_filter_sample<Codec::kBitshuffleLz4, 1>, any_filter_sample<Codec::kBitshuffleLz4, 2>,
    any_filter_sample<Codec::kBitshuffleLz4, 8>, any_filter_sample<Codec::kBitshuffleZstd, 4>};

TEST_F(Unzstd, TakesLz4AndBitshuffleChunks) {
  for (const Writer write : kFilterWriters) check_sound_streams(write, 25);
}

TEST_F(Unzstd, AgreesWithTheHostOnDamagedLz4AndBitshuffleChunks) {
  for (const Writer write : kFilterWriters) check_damaged_streams(write, 15);
}

TEST_F(Unzstd, TakesRestridesOwnBloscFrames) {
  check_sound_streams([](Random& random, Bytes plain) {
    const Compressor& method = random.one_in(3) ? kBloscLz4Compressor : kBloscCompressor;
    const CompressSettings settings{random.pick({kFastLevel, 3}), random.pick({1, 2, 4, 8})};
    plain.resize(round_up(std::ssize(plain), settings.element_size));
    Bytes stored(method.bound(std::ssize(plain)));
    stored.resize(method.compress(plain, stored, settings));
    return Sample{Codec::kBlosc, std::move(stored), std::move(plain)};
  });
}

TEST_F(Unzstd, TakesLongFrames) {
  for_seeds(2, [](Random& random) {
    std::vector<Sample> samples;
    for (const Content content : {Content::kDifferences, Content::kSkewed, Content::kConstant,
                                  Content::kSparse, Content::kEchoes, Content::kMixed}) {
      const std::int64_t size = scaled_cases(3 << 20) + random.between(0, 1);
      samples.push_back(zstd_sample(make_content(random, content, size), 3, random.one_in(2)));
    }
    expect_decoded(random, samples);
  });
}

TEST_F(Unzstd, TakesThousandsOfFrames) {
  for_seeds(1, [](Random& random) {
    std::vector<Sample> samples(scaled_cases(3000));
    for (Sample& sample : samples) sample = zstd_sample(any_bytes(random, 10'000), 3);
    expect_decoded(random, samples);
  });
}

TEST_F(Unzstd, AgreesWithLibzstdOnDamagedFrames) { check_damaged_streams(any_zstd_sample); }

TEST_F(Unzstd, AgreesWithBloscOnDamagedFrames) { check_damaged_streams(any_blosc_sample); }

TEST_F(Unzstd, DeclinesAWrongChecksum) {
  for_seeds(40, [](Random& random) {
    Sample sample = zstd_sample(any_bytes(random, random.pick({70, 5000})), 1, true);
    expect_decoded(random, {sample});
    sample.stored.back() ^= std::byte{1};
    EXPECT_FALSE(SampleBlock(random, {sample}).decode(random));
  });
}

TEST_F(Unzstd, DeclinesAStreamOfAnotherLength) {
  for_seeds(60, [](Random& random) {
    const Writer write = random.one_in(4) ? any_blosc_sample : any_zstd_sample;
    Sample sample = write(random, make_content(random, any_content(random), 9000));
    sample.plain.resize(random.pick({100, 8192, 8999, 9001, 20'000}));
    EXPECT_FALSE(SampleBlock(random, {sample}).decode(random));
  });
}

TEST(LzPlan, TakesSoundHeadersAndNoShortenedStream) {
  constexpr std::array kWriters{any_zstd_sample, any_blosc_sample, kFilterWriters[1],
                                kFilterWriters[3], kFilterWriters[5]};
  for (int seed = 0; seed < 500; ++seed) {
    Random random(seed);
    Sample sample = kWriters[seed % kWriters.size()](random, any_bytes(random, 5000));
    EXPECT_TRUE(SampleBlock(random, {sample}).is_planned()) << seed;
    sample.stored.resize(random.between(0, std::ssize(sample.stored) - 1));
    EXPECT_FALSE(SampleBlock(random, {sample}).is_planned()) << seed;
  }
}

TEST(LzPlan, LeavesCountlessTinyBlocksToTheHost) {
  Random random(1);
  Sample sample{Codec::kBlosc, Bytes(9 << 20), Bytes(8 << 20)};
  for (const std::size_t block_bytes : {128, 2048}) {
    Sample stored = sample;
    stored.stored.resize(blosc_compress_ctx(1, 0, 1, sample.plain.size(), sample.plain.data(),
                                            stored.stored.data(), stored.stored.size(), "zstd",
                                            block_bytes, 1));
    EXPECT_EQ(SampleBlock(random, {stored}).is_planned(), block_bytes == 2048);
  }
}

}  // namespace
}  // namespace restride::test::lz
