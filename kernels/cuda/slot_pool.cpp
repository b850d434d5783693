#include "kernels/cuda/slot_pool.h"

#include <algorithm>
#include <future>
#include <numeric>

#include "base/fail.h"
#include "base/text.h"
#include "kernels/cuda/status.h"

namespace restride::gpu {

SlotPool::SlotPool(const CudaOptions& options) {
  const int count = count_devices();
  std::vector<int> devices = options.devices;
  if (devices.empty()) {
    devices.resize(count);
    std::iota(devices.begin(), devices.end(), 0);
  }
  std::ranges::sort(devices);
  devices.erase(std::unique(devices.begin(), devices.end()), devices.end());

  // A context takes a third of a second to start, so the cards start together.
  std::vector<std::future<std::unique_ptr<Card>>> opening;
  for (const int device : devices) {
    if (device < 0 || device >= count) {
      fail(ErrorCode::kNoGpu, "there is no GPU {}: this machine has {}, numbered from 0", device,
           count);
    }
    opening.push_back(std::async(std::launch::async, [device, &options] {
      return std::make_unique<Card>(device, options.memory_bytes);
    }));
  }
  for (auto& card : opening) {
    try {
      cards_.push_back(card.get());
    } catch (const Error&) {
      // An old or full card beside a good one matters only if it was asked for.
      if (!options.devices.empty() || (cards_.empty() && &card == &opening.back())) throw;
    }
  }
}

std::int64_t SlotPool::smallest_limit() const {
  return (*std::ranges::min_element(cards_, {}, &Card::limit))->limit();
}

void SlotPool::forget(const void* reference_owner) {
  const std::lock_guard lock(mutex_);
  for (const auto& card : cards_) card->forget(reference_owner);
}

std::vector<Card*> SlotPool::cards_for(const SlotRequest& request) const {
  const std::int64_t bytes = request.total_bytes();
  std::vector<Card*> cards;
  std::optional<std::int64_t> most;
  for (const auto& card : cards_) {
    if (request.device.value_or(card->device()) != card->device()) continue;
    most = std::max(most.value_or(0), card->limit());
    if (bytes <= card->limit()) cards.push_back(card.get());
  }
  if (!most) {
    fail(ErrorCode::kInvalidRequest, "the output is on GPU {}, which is not among those in use",
         request.device.value_or(0));
  }
  if (cards.empty()) {
    fail(ErrorCode::kLimitExceeded, "a block needs {} of GPU memory, and the budget there is {}",
         format_bytes(bytes), format_bytes(*most));
  }
  return cards;
}

SlotPool::Lease::Lease(SlotPool& from, const SlotRequest& request) : pool(from) {
  std::vector<Card*> cards = pool.cards_for(request);
  const auto granted = [&] {
    std::ranges::stable_sort(cards, {}, &Card::busy_lanes);
    return std::ranges::any_of(cards, [&](Card* card) {
      Grant::operator=(
          card->try_grant(request.bytes, request.reference_owner, request.reference_bytes));
      device = card->device();
      return lane != nullptr;
    });
  };

  std::condition_variable turn;
  std::unique_lock lock(pool.mutex_);
  pool.queue_.push_back(&turn);
  const auto leave_queue = [](SlotPool* waited_on) {
    waited_on->queue_.pop_front();
    if (!waited_on->queue_.empty()) waited_on->queue_.front()->notify_one();
  };
  const std::unique_ptr<SlotPool, decltype(leave_queue)> on_exit(&pool, leave_queue);
  turn.wait(lock, [&] { return pool.queue_.front() == &turn && granted(); });
}

SlotPool::Lease::~Lease() {
  const std::lock_guard lock(pool.mutex_);
  Card::release(*this);
  if (!pool.queue_.empty()) pool.queue_.front()->notify_one();
}

Slot::~Slot() {
  // Transfers may still be using the caller's buffers.
  if (std::uncaught_exceptions() > 0) cudaStreamSynchronize(stream());
}

const std::byte* Slot::references(const std::function<void(std::byte*)>& upload) const {
  Slab* slab = lease_.references;
  if (slab == nullptr) return nullptr;
  const std::lock_guard lock(slab->upload_mutex);
  if (!slab->uploaded) {
    upload(slab->memory.get());
    wait();
    slab->uploaded = true;
  }
  return slab->memory.get();
}

void Slot::copy(void* target, const void* source, std::int64_t bytes) const {
  if (bytes == 0) return;
  check(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault, stream()),
        "copy to or from the GPU");
}

void Slot::wait() const {
  check(cudaEventRecord(lease_.lane->event.get(), stream()), "run a block on the GPU");
  check(cudaEventSynchronize(lease_.lane->event.get()), "run a block on the GPU");
}

}  // namespace restride::gpu
