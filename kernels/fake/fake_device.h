#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>

#include "kernels/backend.h"

namespace restride {

/// A GPU as the engine sees one, over the CPU kernels, so that tests need no card. It works in
/// poisoned memory of its own, and throws kInternal for a task that breaks the contract.
///
/// Any host memory serves as its `Placement::Kind::kDevice`.
class FakeDevice final : public Backend {
 public:
  struct Options {
    /// 0 for no limit.
    std::int64_t memory_bytes = 0;
    /// Of the blocks that it is given to decode, it declines one in this many; 0 for none.
    std::int64_t declines_every = 0;
    std::int64_t streams_per_block = 1;
  };

  /// Blocks, by what happened to them.
  struct Counts {
    std::atomic<std::int64_t> uploaded = 0;
    std::atomic<std::int64_t> decoded = 0;
    std::atomic<std::int64_t> declined = 0;
    std::atomic<std::int64_t> written_in_place = 0;
    std::atomic<std::int64_t> encoded = 0;
  };

  explicit FakeDevice(const Options& options);

  std::string_view name() const override { return "fake"; }
  std::int64_t pitch_for(std::int64_t row_bytes) const override;
  bool can_decode(const Encoding& encoding, std::int64_t element_size) const override;
  std::int64_t streams_per_block(Codec) const override { return options_.streams_per_block; }
  std::int64_t fewest_streams(Codec, int window) const override {
    return std::min<std::int64_t>(options_.streams_per_block, window);
  }
  std::optional<std::int64_t> encoding_bytes(const EncodeShape& shape) const override;
  bool writes_in_place(Placement placement) const override {
    return placement.kind == Placement::Kind::kDevice;
  }
  std::shared_ptr<void> pin(std::span<std::byte> memory) override;
  std::unique_ptr<Program> prepare(const Arithmetic& arithmetic) override;

  Counts counts;

 private:
  class FakeProgram;

  bool is_pinned(std::span<const std::byte> memory) const;

  Options options_;
  std::shared_ptr<Backend> cpu_;
  std::atomic<std::int64_t> offered_ = 0;
  mutable std::mutex mutex_;
  /// The end of each pinned range, by its start.
  std::map<const std::byte*, const std::byte*> pinned_;
};

}  // namespace restride
