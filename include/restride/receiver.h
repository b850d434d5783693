#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "restride/info.h"

namespace restride {

/// Takes a result piece by piece, for results that should not be held in memory. `finish` is called
/// only when every byte has arrived.
class Receiver {
 public:
  virtual ~Receiver() = default;
  /// If true, `receive` may be called in any order and from several threads at once. Otherwise
  /// calls come one at a time, and each array's bytes ascend. Arrays of unknown length always do.
  virtual bool accepts_any_order() const { return false; }
  virtual void begin(const ResultInfo& result) = 0;
  /// `bytes` belong at `offset` in `result.arrays[array]`, and are valid during the call.
  virtual void receive(std::size_t array, std::int64_t offset,
                       std::span<const std::byte> bytes) = 0;
  virtual void finish(const Summary& summary) = 0;
};

}  // namespace restride
