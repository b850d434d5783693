#pragma once

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <thread>

#include "engine/engine.h"
#include "kernels/cpu/cpu_backend.h"
#include "tests/engine/counting_source.h"

namespace restride::test {

using Order = SinkNeeds::Order;
inline constexpr std::uint32_t kPoison = 0xeeeeeeee;

/// Collects a result's first array as uint32, and checks that blocks keep to what it asked for.
class CheckingSink : public Sink {
 public:
  explicit CheckingSink(const SinkNeeds& needs = {}, bool in_place = false)
      : needs_(needs), in_place_(in_place) {}

  SinkNeeds needs(const ResultInfo& result, std::size_t) const override {
    SinkNeeds wanted = needs_;
    values.resize(result.arrays[0].byte_count / 4, kPoison);
    const std::span memory = std::as_writable_bytes(std::span(values));
    if (pin_for != nullptr) pin_ = pin_for->pin(memory);
    if (in_place_) wanted.memory = memory.data();
    return wanted;
  }

  void begin(const ResultInfo& result) override { array = result.arrays[0]; }

  /// For another job.
  CheckingSink& reset() {
    values.clear();
    written = 0;
    return *this;
  }

  void write(const Block& block) override {
    if (block.array != 0) return;
    if (needs_.order != Order::kConcurrent) {
      EXPECT_EQ(std::this_thread::get_id(), job_thread_);
    }
    for (std::size_t axis = 0; axis < needs_.unit.size(); ++axis) {
      EXPECT_EQ(block.box.origin[axis] % needs_.unit[axis], 0);
    }
    for_each_run(block, array, [&](std::int64_t offset, std::span<const std::byte> bytes) {
      const std::int64_t before = written.fetch_add(std::ssize(bytes));
      EXPECT_TRUE(needs_.order != Order::kAscending || offset == before);
      std::memcpy(reinterpret_cast<std::byte*>(values.data()) + offset, bytes.data(), bytes.size());
    });
    if (on_write) on_write();
  }

  void finish(const Summary&) override { finished = true; }

  ArrayInfo array;
  mutable std::vector<std::uint32_t> values;
  Backend* pin_for = nullptr;
  std::atomic<std::int64_t> written = 0;
  std::function<void()> on_write;
  bool finished = false;

 private:
  SinkNeeds needs_;
  bool in_place_;
  mutable std::shared_ptr<void> pin_;
  std::thread::id job_thread_ = std::this_thread::get_id();
};

inline EngineOptions options_with(std::int64_t memory_bytes, int threads = 3) {
  return {.memory_bytes = memory_bytes, .threads = threads, .cpu = make_cpu_backend()};
}

/// The selection, if any, has a start and a step for each of I, Y and X.
inline bool holds_result(const CheckingSink& sink, const CountingSource& source,
                         const Request& request) {
  Dims index(3, 0);
  std::size_t at = 0;
  do {
    Dims stored;
    for (std::size_t axis = 0; axis < 3; ++axis) {
      stored.push_back(index[sink.array.axes.find("IYX"[axis])]);
      if (request.select.empty()) continue;
      stored.back() = *request.select[axis].start + stored.back() * request.select[axis].step;
    }
    if (sink.values[at++] != source.value_at(stored[0], stored[1], stored[2])) return false;
  } while (advance(index, Dims::of(sink.array.shape)));
  return true;
}

inline Error error_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    return error;
  }
  return {ErrorCode::kInternal, "nothing was thrown"};
}

/// "stack: decode, map: result", for each pass.
inline std::string stages_of(const Summary& summary) {
  std::vector<std::string> passes;
  passes.reserve(summary.passes.size());
  for (const PassInfo& pass : summary.passes) {
    passes.push_back(
        fmt::format("{}: {}: {}", pass.input, fmt::join(pass.stages, ", "), pass.output));
  }
  return fmt::format("{}", fmt::join(passes, "; "));
}

}  // namespace restride::test
