#include "client/lib/memory_receiver.h"

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>

#include "base/box.h"
#include "base/fail.h"
#include "base/text.h"

namespace restride {
namespace {

std::shared_ptr<std::byte> allocate_array(std::int64_t bytes) {
  constexpr std::int64_t kLargePage = std::int64_t{2} << 20;
  const std::int64_t alignment = bytes < kLargePage ? 256 : kLargePage;
  const std::int64_t size = round_up(std::max<std::int64_t>(bytes, 1), alignment);
  void* memory = std::aligned_alloc(alignment, size);
  if (memory == nullptr) {
    fail(ErrorCode::kLimitExceeded, "cannot hold a result of {} in memory", format_bytes(bytes));
  }
  // Faulting in small pages would cost more than receiving the bytes.
  if (alignment == kLargePage) ::madvise(memory, size, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(memory), std::free};
}

}  // namespace

void MemoryReceiver::allocate_once() {
  std::call_once(allocated_, [this] {
    for (const ArrayInfo& array : arrays_) {
      const bool grows = array.byte_count == kUnknownExtent;
      growing_.push_back(grows ? std::make_shared<std::vector<std::byte>>() : nullptr);
      data_.push_back(allocate_array(array.byte_count));
    }
  });
}

void MemoryReceiver::receive(std::size_t array, std::int64_t offset,
                             std::span<const std::byte> bytes) {
  allocate_once();
  if (const auto& tail = growing_[array]) {
    tail->insert(tail->end(), bytes.begin(), bytes.end());
  } else {
    std::memcpy(data_[array].get() + offset, bytes.data(), bytes.size());
  }
}

void MemoryReceiver::finish(const Summary&) {
  allocate_once();
  for (std::size_t array = 0; array < data_.size(); ++array) {
    const auto& grown = growing_[array];
    if (grown && !grown->empty()) data_[array] = {grown, grown->data()};
  }
}

}  // namespace restride
