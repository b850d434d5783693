#include "kernels/cuda/card.h"

#include <algorithm>
#include <bit>

#include "base/fail.h"
#include "base/text.h"
#include "kernels/cuda/moves.h"
#include "kernels/cuda/status.h"

namespace restride::gpu {
namespace {

/// Left free for the kernels' code and for the driver.
constexpr std::int64_t kDriverReserve = std::int64_t{128} << 20;

/// Rounds up by at most a quarter, so that blocks of nearly one size share slabs.
std::int64_t size_class(std::int64_t bytes) {
  const auto power = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(bytes)));
  return round_up(bytes, std::max(power / 4, kSlabPitch));
}

bool has_context() {
  // Looked up at run time, since the programs must start without a driver to link to.
  static const auto get_current = [] {
    void* function = nullptr;
    cudaGetDriverEntryPointByVersion("cuCtxGetCurrent", &function, 4000, cudaEnableDefault,
                                     nullptr);
    return reinterpret_cast<int (*)(void**)>(function);
  }();
  void* context = nullptr;
  return get_current != nullptr && get_current(&context) == 0 && context != nullptr;
}

}  // namespace

DeviceScope::DeviceScope(int device) noexcept {
  // Only a lost context fails here, and the next call that is checked reports it.
  int current = 0;
  cudaGetDevice(&current);
  // A thread that never chose reports card 0, and going back there would start a context on it.
  if (current != device && has_context()) previous_ = current;
  cudaSetDevice(device);
}

DeviceScope::~DeviceScope() {
  if (previous_ >= 0) cudaSetDevice(previous_);
}

Card::Card(int device, std::int64_t memory_bytes) : device_(device) {
  try {
    check(cudaInitDevice(device, 0, 0), "start a context");
    const DeviceScope scope(device);
    check_kernels_load();
    std::size_t free_bytes = 0;
    std::size_t total_bytes = 0;
    check(cudaMemGetInfo(&free_bytes, &total_bytes), "query its memory");
    const auto available = static_cast<std::int64_t>(free_bytes);
    limit_ = std::max(available - kDriverReserve, available / 2);
    void* pinned = nullptr;
    check(cudaMallocHost(&pinned, kLanes * sizeof(Counters)), "pin host memory");
    counters_.reset(static_cast<Counters*>(pinned));
  } catch (const Error& error) {
    fail(ErrorCode::kNoGpu, "GPU {} is not usable: {}", device, error.what());
  }
  if (memory_bytes > 0) limit_ = std::min(limit_, memory_bytes);
}

int Card::busy_lanes() const {
  return static_cast<int>(std::ranges::count_if(lanes_, &Lane::busy));
}

Grant Card::try_grant(std::int64_t bytes, const void* owner, std::int64_t reference_bytes) {
  const DeviceScope scope(device_);
  Grant grant{idle_lane()};
  if (grant.lane == nullptr) return {};
  grant.lane->busy = true;
  try {
    if (reference_bytes > 0) grant.references = take_references(owner, reference_bytes, bytes);
    if (reference_bytes == 0 || grant.references != nullptr) grant.slab = take_slab(bytes, 0);
  } catch (...) {
    release(grant);
    throw;
  }
  if (grant.slab != nullptr) return grant;
  release(grant);
  if (busy_lanes() > 0) return {};
  fail(ErrorCode::kLimitExceeded, "GPU {} no longer has the {} free that a block needs", device_,
       format_bytes(bytes + reference_bytes));
}

void Card::release(const Grant& grant) {
  grant.lane->busy = false;
  if (grant.slab != nullptr) --grant.slab->users;
  if (grant.references != nullptr) --grant.references->users;
}

void Card::forget(const void* owner) {
  for (Slab& slab : slabs_) {
    if (slab.owner != owner) continue;
    slab.owner = nullptr;
    slab.uploaded = false;
  }
}

Lane* Card::idle_lane() {
  const auto lane = std::ranges::find(lanes_, false, &Lane::busy);
  if (lane == lanes_.end()) return nullptr;
  if (lane->event == nullptr) {
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a GPU stream");
    lane->stream.reset(stream);
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventBlockingSync | cudaEventDisableTiming),
          "create a GPU event");
    lane->event.reset(event);
    lane->counters = counters_.get() + (lane - lanes_.begin());
  }
  return &*lane;
}

Slab* Card::take_references(const void* owner, std::int64_t bytes, std::int64_t spare_bytes) {
  const auto cached = std::ranges::find(slabs_, owner, &Slab::owner);
  if (cached != slabs_.end()) {
    if (cached->bytes + spare_bytes <= limit_) {
      ++cached->users;
      return &*cached;
    }
    // It is larger than the frames, and leaves this block no room.
    if (cached->users > 0) return nullptr;
    slabs_.erase(cached);
  }
  Slab* slab = take_slab(bytes, spare_bytes);
  if (slab != nullptr) slab->owner = owner;
  return slab;
}

/// Null if there is no room now. The slab is small enough to leave `spare_bytes` of the limit.
Slab* Card::take_slab(std::int64_t bytes, std::int64_t spare_bytes) {
  Slab* best = nullptr;
  for (Slab& slab : slabs_) {
    if (slab.users > 0 || slab.owner != nullptr) continue;
    if (slab.bytes < bytes || slab.bytes + spare_bytes > limit_) continue;
    if (best == nullptr || slab.bytes < best->bytes) best = &slab;
  }
  if (best == nullptr) {
    const std::int64_t room = limit_ - bytes_held(false) - spare_bytes;
    if (bytes > room) return nullptr;
    const std::int64_t size = size_class(bytes) <= room ? size_class(bytes) : bytes;
    // Growing replaces a slab that was too small, so their number stays bounded.
    evict(false);
    while (bytes_held(true) + size > limit_ && (evict(false) || evict(true))) {
    }
    // Other processes may have taken memory since the limit was set.
    while ((best = allocate(size)) == nullptr && (evict(false) || evict(true))) {
    }
  }
  if (best != nullptr) ++best->users;
  return best;
}

Slab* Card::allocate(std::int64_t bytes) {
  void* memory = nullptr;
  std::size_t pitch = 0;
  const cudaError_t status = cudaMallocPitch(&memory, &pitch, kSlabPitch, bytes / kSlabPitch);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    return nullptr;
  }
  check(status, "allocate GPU memory");
  Slab& slab = slabs_.emplace_back();
  slab.memory.reset(static_cast<std::byte*>(memory));
  slab.bytes = bytes;
  return &slab;
}

/// Frees the oldest idle slab, if there is one.
bool Card::evict(bool references_too) {
  const auto idle = std::ranges::find_if(slabs_, [&](const Slab& slab) {
    return slab.users == 0 && (references_too || slab.owner == nullptr);
  });
  if (idle == slabs_.end()) return false;
  slabs_.erase(idle);
  return true;
}

std::int64_t Card::bytes_held(bool idle_too) const {
  std::int64_t bytes = 0;
  for (const Slab& slab : slabs_) bytes += idle_too || slab.users > 0 ? slab.bytes : 0;
  return bytes;
}

}  // namespace restride::gpu
