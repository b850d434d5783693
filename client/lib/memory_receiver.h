#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "restride/receiver.h"

namespace restride {

/// Collects a streamed result in memory of its own.
class MemoryReceiver final : public Receiver {
 public:
  bool accepts_any_order() const override { return true; }
  void begin(const ResultInfo& result) override { arrays_ = result.arrays; }
  void receive(std::size_t array, std::int64_t offset, std::span<const std::byte> bytes) override;
  void finish(const Summary& summary) override;

  /// One per array, once finished.
  std::vector<std::shared_ptr<std::byte>> take() { return std::move(data_); }

 private:
  /// Not in `begin`, since a result that is handed off needs none.
  void allocate_once();

  std::vector<ArrayInfo> arrays_;
  std::once_flag allocated_;
  std::vector<std::shared_ptr<std::byte>> data_;
  /// For the arrays of unknown length; null for the others.
  std::vector<std::shared_ptr<std::vector<std::byte>>> growing_;
};

}  // namespace restride
