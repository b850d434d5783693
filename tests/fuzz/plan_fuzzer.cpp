// Plans a job, and runs it if it is small: once in the plainest way, and once with another storage,
// budget and sink, which must not change a byte.

#include <algorithm>
#include <mutex>

#include "engine/engine.h"
#include "kernels/cpu/cpu_backend.h"
#include "restride/error.h"
#include "tests/fuzz/fuzzed_job.h"
#include "tests/fuzz/require.h"

namespace restride {
namespace {

constexpr std::int64_t kMostElements = 6000;
constexpr std::int64_t kMostResultBytes = 1 << 18;

/// Keeps each byte, and holds the engine to the contract in array/sink.h.
class CheckingSink final : public Sink {
 public:
  explicit CheckingSink(const SinkNeeds& needs) : needs_(needs) {}

  SinkNeeds needs(const ResultInfo&, std::size_t) const override { return needs_; }

  void begin(const ResultInfo& result) override {
    result_ = result;
    arrays.resize(result.arrays.size());
    written_.resize(result.arrays.size());
  }

  void write(const Block& block) override {
    const std::lock_guard lock(mutex_);
    const ArrayInfo& info = result_.arrays.at(block.array);
    const bool first_array = block.array == 0;
    for (std::size_t axis = 0; first_array && axis < needs_.unit.size(); ++axis) {
      const std::int64_t end = block.box.origin[axis] + block.box.extent[axis];
      require(block.box.origin[axis] % needs_.unit[axis] == 0 &&
                  (end % needs_.unit[axis] == 0 || end == storage_shape(info)[axis]),
              "a block is made of whole units");
    }
    std::vector<int>& bytes = arrays[block.array];
    for_each_run(block, info, [&](std::int64_t offset, std::span<const std::byte> run) {
      require(offset == written_[block.array] ||
                  (first_array && needs_.order != SinkNeeds::Order::kAscending),
              "bytes ascend");
      bytes.resize(std::max<std::size_t>(bytes.size(), offset + run.size()), kUnwritten);
      for (const std::byte each : run) {
        require(bytes.at(offset) == kUnwritten, "no byte comes twice");
        bytes[offset++] = static_cast<int>(each);
      }
      written_[block.array] += std::ssize(run);
    });
  }

  void finish(const Summary& summary) override { final_ = summary.result; }

  void check_whole() const {
    for (std::size_t at = 0; at < arrays.size(); ++at) {
      const std::int64_t size = final_.arrays.at(at).byte_count;
      require(written_[at] == size && std::ssize(arrays[at]) == size, "every byte comes");
    }
  }

  std::vector<std::vector<int>> arrays;

 private:
  static constexpr int kUnwritten = -1;
  SinkNeeds needs_;
  std::mutex mutex_;
  ResultInfo result_;
  ResultInfo final_;
  std::vector<std::int64_t> written_;
};

void check_description(const ArrayInfo& array) {
  require(array.strides.size() == array.shape.size(), "each axis has a stride");
  require(array.axes.empty() || array.axes.size() == array.shape.size(), "each axis has a name");
  for (const char axis : array.axes) {
    require(std::ranges::count(array.axes, axis) == 1, "no two axes share a name");
  }
  if (array.byte_count == kUnknownExtent || volume(array.shape) == 0) return;
  std::int64_t end = size_of(array.dtype);
  for (std::size_t axis = 0; axis < array.shape.size(); ++axis) {
    end += (array.shape[axis] - 1) * array.strides[axis];
  }
  require(end >= volume(array.shape) * size_of(array.dtype) && end <= array.byte_count,
          "the strides stay inside the array");
}

bool is_small(const FuzzedJob& job, const ResultInfo& result) {
  const auto small = [](const SeriesInfo& info) { return volume(info.shape) <= kMostElements; };
  return std::ranges::all_of(job.stack, small) && std::ranges::all_of(job.dark, small) &&
         std::ranges::all_of(job.flat, small) && result.arrays[0].byte_count <= kMostResultBytes;
}

SinkNeeds choose_needs(FuzzedDataProvider& data, const ResultInfo& result) {
  SinkNeeds needs{.order = static_cast<SinkNeeds::Order>(data.ConsumeIntegralInRange(0, 2))};
  if (needs.order == SinkNeeds::Order::kAscending) return needs;
  needs.run_bytes = data.PickValueInArray({0, 64, 65536});
  if ((result.pack == Packing::kDense || result.pack == Packing::kPadded) && data.ConsumeBool()) {
    for (const std::int64_t extent : storage_shape(result.arrays[0])) {
      needs.unit.push_back(data.ConsumeIntegralInRange<std::int64_t>(1, extent + 1));
    }
  }
  return needs;
}

void compare_two_runs(const FuzzedJob& fuzzed, const ResultInfo& result, FuzzedDataProvider& data) {
  static Engine engine({.memory_bytes = 64 << 20, .threads = 2, .cpu = make_cpu_backend()});
  CheckingSink plain({});
  engine.run(fuzzed.stored_as({}), plain);
  plain.check_whole();

  Job job = fuzzed.stored_as({.column_major = data.ConsumeBool(),
                              .tile_rows = data.ConsumeIntegralInRange(0, 9),
                              .tile_planes = data.ConsumeIntegralInRange(1, 3),
                              .tile_columns = data.ConsumeIntegralInRange(1, 48)});
  job.request.memory_bytes = std::int64_t{4096} << data.ConsumeIntegralInRange(0, 8);
  job.request.threads = data.ConsumeIntegralInRange(1, 2);
  const SinkNeeds needs = choose_needs(data, result);
  const bool may_split =
      needs.order != SinkNeeds::Order::kAscending && result.pack == Packing::kDense;
  RunControl control{.part_count = may_split ? data.ConsumeIntegralInRange(1, 3) : 1};
  CheckingSink other(needs);
  try {
    for (; control.part < control.part_count; ++control.part) engine.run(job, other, control);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kLimitExceeded) throw;
    return;
  }
  other.check_whole();
  require(other.arrays == plain.arrays, "storage, budget and sink change no byte");
}

void fuzz_plan(FuzzedDataProvider data) {
  const FuzzedJob fuzzed(data);
  ResultInfo result;
  try {
    result = describe(fuzzed.stored_as({})).result;
  } catch (const Error& error) {
    require(error.code() != ErrorCode::kInternal, "a bad request is not an internal error");
    return;
  }
  std::ranges::for_each(result.arrays, check_description);
  // What was described must run, so any error from here on is a finding.
  if (is_small(fuzzed, result)) compare_two_runs(fuzzed, result, data);
}

}  // namespace
}  // namespace restride

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  restride::fuzz_plan({data, size});
  return 0;
}
