// Which passes the planner chooses, and that they give the array.

#include <numeric>

#include "engine/stream_input.h"
#include "kernels/card_streams.h"
#include "plan/backend_choice.h"
#include "plan/planning.h"
#include "tests/engine/checking_sink.h"

namespace restride::test {
namespace {

class Scheduling : public testing::Test {
 protected:
  std::string run(std::int64_t memory_bytes) {
    summary = Engine(options_with(memory_bytes))
                  .run({.stack = dataset_of(source), .request = request}, sink);
    return stages_of(summary);
  }

  std::shared_ptr<CountingSource> source =
      std::make_shared<CountingSource>(Dims{30, 96, 128}, Dims{1, 96, 128});
  Request request;
  CheckingSink sink;
  Summary summary;
};

TEST_F(Scheduling, APlainCopyRunsNoKernel) {
  request.select = {{'I', {}, 1, {}, 2}, {'Y', {}, 5, 50}, {'X', {}, 3, 90}};
  EXPECT_EQ(run(8 << 20), "stack: decode: result");
  EXPECT_TRUE(holds_result(sink, *source, request));
}

TEST_F(Scheduling, ScratchStaysInMemoryWhereItFits) {
  source = std::make_shared<CountingSource>(Dims{40, 256, 256}, Dims{1, 256, 256});
  request.order = "XYI";
  EXPECT_EQ(run(64 << 20), "stack: decode: scratch memory; scratch memory: decode, map: result");
  EXPECT_EQ(summary.scratch_bytes, 0);
  EXPECT_TRUE(holds_result(sink, *source, request));
}

TEST_F(Scheduling, ADryRunGivesTheRunsPassesAndReadsNothing) {
  request.order = "XYI";
  Engine engine(options_with(256 << 10));
  const Summary planned = engine.dry_run({.stack = dataset_of(source), .request = request},
                                         [](const ResultInfo&) { return SinkNeeds(); });
  EXPECT_EQ(source->tiles_decoded(), 0);
  EXPECT_EQ(stages_of(planned), run(256 << 10));
  EXPECT_EQ(planned.scratch_bytes, 30 * 96 * 128 * 4);
}

TEST_F(Scheduling, BandsNeedScratchForTwoOfThemOnly) {
  // Each 16 frames are turned around, so that no band needs the pixels of another.
  source = std::make_shared<CountingSource>(Dims{80, 512, 256}, Dims{1, 512, 256});
  request = {.axes = {{'T', 5}, {'Z', 16}}, .order = "TXYZ"};
  EXPECT_EQ(run(36 << 20), "stack: decode: scratch memory; scratch memory: decode, map: result");
  EXPECT_EQ(source->most_decodes(), 1);
  Dims index(4, 0);
  std::size_t at = 0;
  do {
    ASSERT_EQ(sink.values[at++], source->value_at(16 * index[0] + index[3], index[2], index[1]));
  } while (advance(index, Dims::of(sink.array.shape)));
}

TEST_F(Scheduling, RegroupedAxesDecodeDeepChunksOnce) {
  source = std::make_shared<CountingSource>(Dims{60, 20, 24}, Dims{8, 16, 16});
  request = {.axes = {{'T', 0}, {'Z', 5}}, .select = {{'T', {}, 1, {}, 2}, {'Z', {}, 1, 4}}};
  run(1 << 20);
  EXPECT_EQ(source->most_decodes(), 1);
  Dims index(4, 0);
  std::size_t at = 0;
  do {
    ASSERT_EQ(sink.values[at++],
              source->value_at(6 + 10 * index[0] + index[1], index[2], index[3]));
  } while (advance(index, Dims::of(sink.array.shape)));
}

TEST_F(Scheduling, RegionsOnScatteredFramesDecodeOnlyThose) {
  request.pack = Packing::kRagged;
  for (std::int64_t region = 0; region < 40; ++region) {
    request.regions.push_back({{'I', region % 2 * 29}, {'Y', region}, {'X', region}});
  }
  EXPECT_EQ(run(1 << 20), "stack: decode: scratch file; scratch file: decode, map: result");
  EXPECT_EQ(source->tiles_decoded(), 2);
  EXPECT_EQ(source->most_decodes(), 1);
  for (std::int64_t region = 0; region < 40; ++region) {
    EXPECT_EQ(sink.values[region], source->value_at(region % 2 * 29, region, region));
  }
}

TEST(BackendAuto, TakesTheGpuOnlyForChunksThatItDecodesQuickly) {
  const auto takes_gpu = [](std::int64_t frames, std::int64_t chunk_frames, int threads) {
    const auto source =
        std::make_shared<CountingSource>(Dims{frames, 512, 512}, Dims{chunk_frames, 512, 512});
    source->claim_codec(Codec::kZlib);
    const Job job{.stack = dataset_of(source)};
    return gpu_pays_off(JobPlan(job), {}, threads, 1);
  };
  EXPECT_TRUE(takes_gpu(1024, 1, 2));
  EXPECT_FALSE(takes_gpu(1024, 512, 2)) << "the host would decode so few";
  EXPECT_TRUE(takes_gpu(65'536, 1, 16));
  EXPECT_FALSE(takes_gpu(65'536, 64, 16)) << "a block would hold only one";
}

TEST(BackendAuto, LeavesLargeLz4ChunksToTheHost) {
  const auto on_card = [](std::int64_t frames, std::int64_t chunk_frames) {
    const CountingSource source({frames, 256, 256}, {chunk_frames, 256, 256});
    return has_enough_streams(View(source), gpu::fewest_streams(Codec::kLz4, gpu_workers(16)));
  };
  EXPECT_TRUE(on_card(65'536, 1));
  EXPECT_FALSE(on_card(100, 1));
  EXPECT_FALSE(on_card(65'536, 32));
}

class Streaming : public testing::TestWithParam<std::int64_t> {
 protected:
  /// Sends the values 0, 1, 2 and so on, in pieces that split them.
  void send(Receiver& input, double share) const {
    std::vector<std::uint32_t> values(volume(shape));
    std::iota(values.begin(), values.end(), 0);
    std::span bytes = std::as_bytes(std::span(values));
    bytes = bytes.first(static_cast<std::size_t>(share * static_cast<double>(bytes.size())));
    input.begin(summary.result);
    for (std::size_t at = 0; at < bytes.size(); at += 70'001) {
      input.receive(0, at, bytes.subspan(at, std::min<std::size_t>(70'001, bytes.size() - at)));
    }
  }

  const std::vector<std::int64_t> shape{100, 400, 300};
  Summary summary{.result = {.arrays = {{.dtype = DType::kUint32,
                                         .shape = shape,
                                         .axes = "IYX",
                                         .byte_count = 4 * volume(shape)}}}};
  CheckingSink sink{{.order = Order::kConcurrent, .unit = {20, 64, 64}}};
};

TEST_P(Streaming, FillsASinkThatWantsBoxes) {
  StreamInput input(sink, options_with(GetParam()));
  send(input, 1);
  input.finish(summary);
  EXPECT_TRUE(sink.finished);
  EXPECT_TRUE(holds_result(sink, CountingSource(Dims::of(shape), {1, 400, 300}), {}));
}

TEST_P(Streaming, EndsWhenTheStreamDoes) {
  {
    StreamInput input(sink, options_with(GetParam()));
    send(input, 0.55);
  }
  EXPECT_FALSE(sink.finished);
  EXPECT_LT(sink.written, summary.result.arrays[0].byte_count);
}

TEST_P(Streaming, ReportsTheSinksError) {
  sink.on_write = [] { throw Error(ErrorCode::kIo, "full"); };
  StreamInput input(sink, options_with(GetParam()));
  const Error error = error_of([&] {
    send(input, 1);
    input.finish(summary);
  });
  EXPECT_STREQ(error.what(), "full");
}

// By way of a file, of bands in memory, and of nothing.
INSTANTIATE_TEST_SUITE_P(Budgets, Streaming, testing::Values(1 << 20, 40 << 20, 1 << 30));

}  // namespace
}  // namespace restride::test
