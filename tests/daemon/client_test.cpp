// What the CLI does not reach: arrays in memory, the hand-off, and a GPU that fails.

#include "restride/client.h"

#include <gtest/gtest.h>

#include <atomic>
#include <fstream>
#include <numeric>

#include "base/fail.h"
#include "bench/server_process.h"
#include "client/lib/assembly.h"
#include "kernels/cpu/cpu_backend.h"
#include "proto/wire_text.h"
#include "server/calls/daemon.h"
#include "tests/daemon/results.h"

namespace restride {
namespace {

class ClientTest : public testing::Test {
 protected:
  void start(bool handoff, EngineOptions engine = {}, BackendChoice backend = BackendChoice::kCpu) {
    engine.cpu = make_cpu_backend();
    engine.shared = true;
    const std::string address = "unix:" + folder_.path() + "/socket";
    daemon_.emplace(Settings{.addresses = {address},
                             .roots = {folder_.path()},
                             .backend = backend,
                             .handoff = handoff,
                             .log_requests = false},
                    std::move(engine), [this] { ++device_faults_; });
    client_ = Client({.address = address, .retry_seconds = 0});
  }

  const bench::ScratchFolder folder_;
  std::atomic<int> device_faults_ = 0;
  std::optional<Daemon> daemon_;
  Client client_;
  const std::vector<std::uint16_t> ramp_ = ramp(3 * 700 * 601);
  const Inputs whole_ramp_{.stack = {.arrays = {{ramp_.data(), DType::kUint16, {3, 700, 601}}}}};
};

template <typename Call>
Error error_of(const Call& call) {
  try {
    call();
  } catch (const Error& error) {
    return error;
  }
  return {ErrorCode::kInternal, "no error"};
}

TEST_F(ClientTest, UploadsStridedArrays) {
  start(false);
  const std::vector<std::int64_t> shape{3, 700, 300};
  const std::vector<std::pair<std::int64_t, std::vector<std::int64_t>>> views{
      {0, {420'000, 600, 2}},              // dense
      {5, {841'400, 1202, 2}},             // pitched
      {0, {2, 6, 4200}},                   // column-major
      {1'262'099, {-841'400, -1202, -4}},  // flipped, every other column
      {7, {0, 2, 0}},                      // broadcast
  };
  for (const auto& [first, strides] : views) {
    std::vector<std::uint16_t> expected;
    Dims index(3, 0);
    do {
      expected.push_back(ramp_[first + dot(index, Dims::of(strides)) / 2]);
    } while (advance(index, Dims::of(shape)));
    const Result result =
        client_.convert({.stack = {.arrays = {{&ramp_[first], DType::kUint16, shape, strides}}}});
    EXPECT_EQ(result.summary.result.shape, shape);
    EXPECT_TRUE(values_of<std::uint16_t>(result, 0) == expected) << strides[0];
  }
}

TEST_F(ClientTest, PacksSeparateRowsInOrder) {
  start(false);
  Inputs inputs;
  std::vector<std::uint16_t> values;
  std::vector<std::int64_t> offsets{0};
  for (std::int64_t row = 0; row < 3000; ++row) {
    const std::uint16_t* first = &ramp_[row * 101];
    inputs.stack.arrays.push_back({first, DType::kUint16, {(row + 3) % 7}});
    values.insert(values.end(), first, first + (row + 3) % 7);
    offsets.push_back(std::ssize(values));
  }
  const Result result = client_.convert(inputs, {.pack = Packing::kRagged});
  EXPECT_EQ(values_of<std::uint16_t>(result, 0), values);
  EXPECT_EQ(values_of<std::int64_t>(result, 1), offsets);
}

TEST_F(ClientTest, CorrectsWithArrays) {
  start(false);
  const std::vector<float> pixels{5, 7}, dark{1, 3}, flat{9, 19};
  const auto input = [](const std::vector<float>& row) {
    return Input{.arrays = {{row.data(), DType::kFloat32, {1, 2}}}};
  };
  const Result result = client_.convert({input(pixels), input(dark), input(flat)});
  EXPECT_EQ(values_of<float>(result, 0), (std::vector<float>{0.5, 0.25}));
}

TEST_F(ClientTest, HandedOffMemoryIsReusedOnlyAfterReleaseAndOutlivesTheDaemon) {
  start(true);
  EXPECT_TRUE(client_.server_info().handoff);
  const Result kept = client_.convert(whole_ramp_);
  std::ifstream maps("/proc/self/maps");
  const std::string mapped(std::istreambuf_iterator<char>(maps), {});
  const std::size_t line = mapped.find(fmt::format("\n{:x}-", std::uintptr_t(kept.data[0].get())));
  EXPECT_LT(mapped.find("restride-result", line), mapped.find('\n', line + 1));

  for (int round = 1; round < 4; ++round) {
    const Result shifted = client_.convert(whole_ramp_, {.offset = round, .dtype = DType::kUint16});
    EXPECT_EQ(values_of<std::uint16_t>(shifted, 0)[10], 10 + round);
  }
  client_ = Client();
  daemon_.reset();
  EXPECT_TRUE(values_of<std::uint16_t>(kept, 0) == ramp_);
}

TEST_F(ClientTest, GpuResultsNeedTheHandoff) {
  start(false);
  const Error error = error_of([&] { client_.convert(whole_ramp_, {}, {.cuda_device = 0}); });
  EXPECT_NE(std::string_view(error.what()).find("--handoff"), std::string_view::npos);
}

TEST_F(ClientTest, ReportsProgressAndStopsWhenCancelled) {
  start(false);
  std::vector<double> shares;
  CallOptions call{.on_progress = [&](double done) { shares.push_back(done); }};
  client_.convert(whole_ramp_, {}, {}, call);
  EXPECT_GT(shares.size(), 1);
  EXPECT_TRUE(std::ranges::is_sorted(shares));
  EXPECT_EQ(shares.back(), 1);

  shares.clear();
  call.check_cancelled = [&] {
    if (!shares.empty()) fail(ErrorCode::kCancelled, "enough");
  };
  EXPECT_STREQ(error_of([&] { client_.convert(whole_ramp_, {}, {}, call); }).what(), "enough");
  EXPECT_TRUE(values_of<std::uint16_t>(client_.convert(whole_ramp_), 0) == ramp_);
}

TEST_F(ClientTest, RethrowsTheDaemonsCodeAndBytes) {
  start(false);
  const Error error = error_of([&] { client_.read({.stack = {.paths = {"caf\xE9.tif"}}}); });
  EXPECT_EQ(error.code(), ErrorCode::kNotFound);
  EXPECT_STREQ(error.what(), "cannot open caf\xE9.tif: No such file or directory");
}

class LostGpu final : public Backend {
 public:
  std::string_view name() const override { return "cuda"; }
  std::int64_t pitch_for(std::int64_t row_bytes) const override { return row_bytes; }
  bool can_decode(const Encoding&, std::int64_t) const override { return false; }
  bool writes_in_place(Placement) const override { return false; }
  std::shared_ptr<void> pin(std::span<std::byte>) override { return nullptr; }
  std::unique_ptr<Program> prepare(const Arithmetic&) override {
    fail(ErrorCode::kDeviceFault, "an illegal memory access");
  }
};

TEST_F(ClientTest, AStickyCudaErrorMakesTheDaemonUnhealthy) {
  start(false, {.open_gpu = [] { return std::make_shared<LostGpu>(); }}, BackendChoice::kAuto);
  EXPECT_TRUE(client_.healthy());
  EXPECT_EQ(error_of([&] { client_.convert(whole_ramp_, {.scale = 2}); }).code(),
            ErrorCode::kDeviceFault);
  EXPECT_EQ(device_faults_, 1);
  EXPECT_FALSE(client_.healthy());
  EXPECT_EQ(error_of([&] { client_.server_info(); }).code(), ErrorCode::kUnavailable);
}

TEST(Coverage, ReturnsOnlyWhatIsNew) {
  using Ranges = std::vector<Coverage::Range>;
  Coverage coverage;
  EXPECT_EQ(coverage.add(10, 20), (Ranges{{10, 20}}));
  EXPECT_EQ(coverage.add(30, 40), (Ranges{{30, 40}}));
  EXPECT_FALSE(coverage.is_whole(20));
  EXPECT_EQ(coverage.add(12, 18), Ranges{});
  EXPECT_EQ(coverage.add(0, 50), (Ranges{{0, 10}, {20, 30}, {40, 50}}));
  EXPECT_TRUE(coverage.is_whole(50));
}

TEST(WireText, CarriesAnyBytes) {
  EXPECT_EQ(to_wire_text("µm 🔬"), "µm 🔬");
  for (const std::string bytes :
       {"\xFF", "\xC0\x80", "\xED\xA0\x80", "\xF4\x90\x80\x80", "a\xE2\x82", "\xEE\xBF\xA9"}) {
    v1::Part part;
    part.set_name(to_wire_text(bytes));
    ASSERT_TRUE(part.ParseFromString(part.SerializeAsString()));
    EXPECT_EQ(from_wire_text(part.name()), bytes);
  }
}

}  // namespace
}  // namespace restride
