#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>

#include "kernels/card_streams.h"
#include "kernels/cuda/fused.h"

namespace restride::gpu {

/// What cudaMallocPitch aligns rows to.
inline constexpr std::int64_t kSlabPitch = 512;

/// Owns a CUDA handle. Errors on release are ignored, since they mean that the context is gone.
template <auto kRelease>
struct Releaser {
  void operator()(auto* handle) const { kRelease(handle); }
};
template <typename T, auto kRelease>
using Handle = std::unique_ptr<T, Releaser<kRelease>>;

/// Makes a card the thread's current device, and puts the caller's own choice back afterwards.
class DeviceScope {
 public:
  explicit DeviceScope(int device) noexcept;
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  int previous_ = -1;
};

struct Slab {
  Handle<std::byte, cudaFree> memory;
  std::int64_t bytes = 0;
  int users = 0;
  /// Whose reference frames it holds, if any.
  const void* owner = nullptr;
  std::mutex upload_mutex;
  bool uploaded = false;
};

struct Lane {
  Handle<CUstream_st, cudaStreamDestroy> stream;
  Handle<CUevent_st, cudaEventDestroy> event;
  /// In pinned host memory.
  Counters* counters = nullptr;
  bool busy = false;
};

/// What one block holds of a card.
struct Grant {
  Lane* lane = nullptr;
  Slab* slab = nullptr;
  Slab* references = nullptr;
};

/// One GPU's streams and slabs. Slabs are kept between blocks, so that cudaMalloc and cudaFree,
/// which stall the whole card, run only while they grow. Not thread-safe.
class Card {
 public:
  /// Opens the card, or throws kNoGpu. A `memory_bytes` of 0 stands for all that is free.
  Card(int device, std::int64_t memory_bytes);

  int device() const { return device_; }
  std::int64_t limit() const { return limit_; }
  int busy_lanes() const;

  /// Has no lane if it must wait for a `release`. Sizes are multiples of kSlabPitch.
  Grant try_grant(std::int64_t bytes, const void* owner, std::int64_t reference_bytes);
  static void release(const Grant& grant);
  /// Lets the owner's reference slab hold something else.
  void forget(const void* owner);

 private:
  Lane* idle_lane();
  Slab* take_references(const void* owner, std::int64_t bytes, std::int64_t spare_bytes);
  Slab* take_slab(std::int64_t bytes, std::int64_t spare_bytes);
  Slab* allocate(std::int64_t bytes);
  bool evict(bool references_too);
  std::int64_t bytes_held(bool idle_too) const;

  int device_;
  std::int64_t limit_ = 0;
  Handle<Counters, cudaFreeHost> counters_;
  std::array<Lane, kLanes> lanes_;
  std::list<Slab> slabs_;
};

}  // namespace restride::gpu
