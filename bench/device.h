#pragma once

// Device memory, timing and naive checks, for benchmarks and tests. All on the default stream.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "kernels/transform.h"

namespace restride::bench {

class DeviceBuffer {
 public:
  /// Throws kNoGpu.
  explicit DeviceBuffer(std::int64_t bytes);
  explicit DeviceBuffer(std::span<const std::byte> contents);

  std::byte* data() const { return memory_.get(); }
  std::int64_t size() const { return size_; }
  /// Also serves to poison an output.
  void randomize(std::uint64_t seed) const;
  /// The first `host.size()` bytes.
  void download(std::span<std::byte> host) const;

 private:
  std::shared_ptr<std::byte> memory_;
  std::int64_t size_;
};

/// The median seconds that the card spends on what `queue` puts on the default stream.
double device_seconds(const std::function<void()>& queue);

/// Bytes a second each way over PCIe, with both directions busy. Both spans are pinned.
double duplex_rate(std::span<const std::byte> up, std::span<std::byte> down);

/// Checks a move one element at a time, with 64-bit divisions and none of the kernels' code. With
/// `dark` and `gain`, it checks a flat-field correction of uint16 to float32 instead.
std::int64_t count_wrong(const Transform& transform, const std::byte* source,
                         const std::byte* target, const std::byte* dark = nullptr,
                         const std::byte* gain = nullptr);

}  // namespace restride::bench
