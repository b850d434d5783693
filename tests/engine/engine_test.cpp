#include <future>
#include <random>

#include "kernels/cuda/cuda_backend.h"
#include "kernels/fake/fake_device.h"
#include "tests/engine/checking_sink.h"

namespace restride::test {
namespace {

void check_random_jobs(EngineOptions options, BackendChoice backend) {
  std::mt19937 random(5);
  const auto pick = [&](std::initializer_list<std::int64_t> from) {
    return from.begin()[random() % from.size()];
  };
  int spilled = 0;
  for (int round = 0; round < 150; ++round) {
    SCOPED_TRACE(round);
    const Dims shape{pick({1, 7, 40}), pick({50, 97}), pick({64, 131})};
    Dims chunk{1, pick({1, 8, 50}), pick({16, 131})};
    if (chunk[2] == 16) chunk[0] = pick({1, 3});
    const auto source = std::make_shared<CountingSource>(
        shape, chunk, round % 2 == 0 ? Codec::kOther : Codec::kLzw);
    Request request{.order = "IYX", .backend = backend};
    std::shuffle(request.order.begin(), request.order.end(), random);
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const std::int64_t step = pick({1, 1, -1, 3});
      const std::int64_t skipped = pick({0, 3}) % shape[axis];
      request.select.push_back({.axis = "IYX"[axis],
                                .start = step > 0 ? skipped : shape[axis] - 1 - skipped,
                                .step = step});
    }
    SinkNeeds needs{.order = static_cast<Order>(round % 3), .run_bytes = pick({0, 4096})};
    if (round % 4 == 0 && needs.order != Order::kAscending) needs.unit = {2, 16, 8};
    CheckingSink sink(needs, round % 5 == 0);
    // A device also holds the stored bytes.
    options.memory_bytes = pick({round % 2 == 0 ? 200 : 300, 500, 4000}) << 10;
    Engine engine(options);
    bool used_spill = false;
    engine.run({.stack = dataset_of(source), .request = request}, sink,
               {.on_progress = [&](double) {
                 const EngineStats stats = engine.stats();
                 EXPECT_LE(stats.memory_in_use + stats.memory_cached, options.memory_bytes);
                 used_spill |= stats.spill_in_use > 0;
               }});
    spilled += used_spill ? 1 : 0;
    ASSERT_TRUE(holds_result(sink, *source, request));
    // What a device decodes, the host does not.
    EXPECT_TRUE(source->most_decodes() == 1 ||
                (source->most_decodes() == 0 && round % 2 == 1 && backend == BackendChoice::kCuda));
    EXPECT_EQ(engine.stats().memory_in_use + engine.stats().spill_in_use, 0);
  }
  EXPECT_GT(spilled, 0);
}

TEST(Engine, DecodesEachTileOnceWithinTinyBudgets) {
  check_random_jobs(options_with(0), BackendChoice::kCpu);
}

TEST(Engine, DecodesEachTileOnceWithinTinyBudgetsOnAFakeDevice) {
  EngineOptions options = options_with(0);
  const auto device = std::make_shared<FakeDevice>(FakeDevice::Options{.declines_every = 7});
  options.open_gpu = [&] { return std::shared_ptr<Backend>(device); };
  check_random_jobs(options, BackendChoice::kCuda);
  EXPECT_GT(device->counts.decoded, 0);
}

TEST(Engine, DecodesEachTileOnceWithinTinyBudgetsOnTheGpu) {
  EngineOptions options = options_with(0);
  try {
    options.open_gpu = [gpu = make_cuda_backend({})] { return gpu; };
  } catch (const Error& error) {
    GTEST_SKIP() << error.what();
  }
  check_random_jobs(options, BackendChoice::kCuda);
}

class EngineJob : public testing::Test {
 protected:
  std::shared_ptr<CountingSource> source =
      std::make_shared<CountingSource>(Dims{30, 96, 128}, Dims{1, 8, 32});
  Job job{.stack = dataset_of(source)};
  Engine engine{options_with(256 << 10)};
  CheckingSink sink;
};

TEST_F(EngineJob, DecodesOnlyTheSelectedTiles) {
  job.request.select = {{'I', {}, 0, {}, 10}, {'Y', {}, 3, {}, 48}, {'X', {}, 40, 50, 1}};
  engine.run(job, sink);
  EXPECT_TRUE(holds_result(sink, *source, job.request));
  EXPECT_EQ(source->tiles_decoded(), 3 * 2);
}

TEST_F(EngineJob, BinsThatStraddleTilesDecodeEachOnce) {
  job.request = {
      .select = {{.axis = 'Y', .start = 1}}, .bin = {{'Y', 2}, {'I', 30}}, .dtype = DType::kUint32};
  engine.run(job, sink);
  EXPECT_EQ(sink.values[0], (source->value_at(0, 1, 0) + source->value_at(29, 2, 0)) / 2);
  EXPECT_EQ(source->most_decodes(), 1);
}

TEST_F(EngineJob, PartsMakeTheResultExactlyOnce) {
  for (const char* order : {"IXY", "XYI"}) {
    job.request.order = order;
    CheckingSink parts({.order = Order::kAny});
    for (int part = 0; part < 3; ++part) engine.run(job, parts, {.part = part, .part_count = 3});
    EXPECT_EQ(parts.written, parts.array.byte_count);
    EXPECT_TRUE(holds_result(parts, *source, job.request));
  }
}

TEST_F(EngineJob, RefusesABudgetWithTheSizeNeeded) {
  job.request.memory_bytes = 100;
  const Error error = error_of([&] { engine.run(job, sink); });
  EXPECT_EQ(error.code(), ErrorCode::kLimitExceeded);
  EXPECT_STREQ(error.what(),
               "the memory budget of 100 bytes is too small: this request needs --memory 2K");
  EXPECT_EQ(source->tiles_decoded(), 0);
}

TEST_F(EngineJob, RefusesASpillPastItsLimit) {
  EngineOptions options = options_with(256 << 10);
  options.max_spill_bytes = 1 << 20;
  job.request.order = "XYI";
  job.stack = dataset_of(std::make_shared<CountingSource>(Dims{30, 96, 128}, Dims{1, 96, 128}));
  const Error error = error_of([&] { Engine(options).run(job, sink); });
  EXPECT_NE(std::string(error.what()).find("spill limit of 1 MiB"), std::string::npos)
      << error.what();
}

TEST_F(EngineJob, ReportsTheFirstDamagedPageAndFreesItsMemory) {
  source->first_damaged_page = 11;
  EXPECT_STREQ(error_of([&] { engine.run(job, sink); }).what(), "page 11");
  EXPECT_FALSE(sink.finished);
  EXPECT_EQ(engine.stats().memory_in_use, 0);
}

TEST_F(EngineJob, StopsWhenCancelled) {
  const auto check = [&] {
    if (sink.written > 0) throw Error(ErrorCode::kCancelled, "cancelled");
  };
  EXPECT_EQ(error_of([&] { engine.run(job, sink, {check}); }).code(), ErrorCode::kCancelled);
  EXPECT_LT(source->tiles_decoded(), 30 * 12 * 4);
  EXPECT_EQ(engine.stats().memory_in_use, 0);
}

TEST_F(EngineJob, AStalledSinkDelaysNoOtherJob) {
  EngineOptions options = options_with(256 << 10, 1);
  options.shared = true;
  Engine shared(options);
  bool others_ran = false;
  sink.on_write = [&] {
    if (std::exchange(others_ran, true)) return;
    std::vector<std::future<bool>> others(6);
    for (std::size_t other = 0; other < others.size(); ++other) {
      others[other] = std::async(std::launch::async, [&, other] {
        Job own = job;
        own.request.order = other % 2 == 0 ? "XYI" : "IXY";
        CheckingSink own_sink;
        shared.run(own, own_sink);
        return holds_result(own_sink, *source, own.request);
      });
    }
    for (std::future<bool>& other : others) EXPECT_TRUE(other.get());
  };
  shared.run(job, sink);
  EXPECT_TRUE(others_ran && holds_result(sink, *source, job.request));
}

TEST_F(EngineJob, OverlappingJobsAverageADarkOnce) {
  const auto dark = std::make_shared<CountingSource>(Dims{1, 96, 128}, Dims{1, 8, 32});
  job.dark = dataset_of(dark);
  job.request.dtype = DType::kUint32;
  Engine roomy(options_with(8 << 20));
  CheckingSink second;
  sink.on_write = [&] {
    if (!second.finished) roomy.run(job, second);
  };
  roomy.run(job, sink);
  EXPECT_EQ(second.values, sink.values);
  EXPECT_EQ(second.values.back(), source->value_at(29, 0, 0));
  EXPECT_EQ(dark->most_decodes(), 1);
}

TEST_F(EngineJob, ReservedMemoryLeavesRoomForJobs) {
  const std::shared_ptr<void> held = engine.reserve(180 << 10);
  EXPECT_EQ(error_of([&] { engine.reserve(20 << 10); }).code(), ErrorCode::kLimitExceeded);
  engine.run(job, sink);
  EXPECT_TRUE(holds_result(sink, *source, job.request));
}

}  // namespace
}  // namespace restride::test
