#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "kernels/cuda/card.h"
#include "kernels/cuda/cuda_backend.h"

namespace restride::gpu {

/// What a block needs on a card.
struct SlotRequest {
  std::int64_t bytes = 0;
  /// Blocks that give the same owner share one copy of the reference frames on each card.
  const void* reference_owner = nullptr;
  std::int64_t reference_bytes = 0;
  /// The CUDA ordinal, when only one card will do.
  std::optional<int> device;

  std::int64_t total_bytes() const { return bytes + reference_bytes; }

  /// Asks for one more buffer, and returns its offset from `Slot::memory()`.
  std::int64_t add(std::int64_t size) {
    const std::int64_t offset = bytes;
    bytes += round_up(size, kSlabPitch);
    return offset;
  }
};

/// The cards, shared by all jobs and granted block by block. Thread-safe.
class SlotPool {
 public:
  /// Throws kNoGpu.
  explicit SlotPool(const CudaOptions& options);

  int first_device() const { return cards_.front()->device(); }
  /// The memory that every card allows.
  std::int64_t smallest_limit() const;
  /// Drops the owner's reference frames. None of its slots may be alive.
  void forget(const void* reference_owner);

 private:
  friend class Slot;
  /// Gives the grant back when it is destroyed.
  struct Lease : Grant {
    Lease(SlotPool& from, const SlotRequest& request);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    SlotPool& pool;
    int device = 0;
  };

  std::vector<Card*> cards_for(const SlotRequest& request) const;

  std::vector<std::unique_ptr<Card>> cards_;
  std::mutex mutex_;
  /// First come, first served, so that small blocks cannot starve a large one.
  std::deque<std::condition_variable*> queue_;
};

/// One block's slab, stream and event. Its card is the thread's current device while it lives.
class Slot {
 public:
  /// Waits its turn. Throws kLimitExceeded if the request can never be met.
  Slot(SlotPool& pool, const SlotRequest& request) : lease_(pool, request), scope_(lease_.device) {}
  ~Slot();

  std::byte* memory() const { return lease_.slab->memory.get(); }
  cudaStream_t stream() const { return lease_.lane->stream.get(); }
  /// In pinned host memory.
  Counters& host_counters() const { return *lease_.lane->counters; }
  /// The card's copy of the reference frames. `upload` queues their transfer if there is none yet.
  const std::byte* references(const std::function<void(std::byte*)>& upload) const;

  /// Queues a transfer in either direction.
  void copy(void* target, const void* source, std::int64_t bytes) const;
  /// Sleeps until the stream is idle.
  void wait() const;

 private:
  SlotPool::Lease lease_;
  DeviceScope scope_;
};

}  // namespace restride::gpu
