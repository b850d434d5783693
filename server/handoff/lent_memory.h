#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "kernels/backend.h"

namespace restride {

/// Memory that the daemon fills and another process then maps. It starts as zeros.
class LentMemory {
 public:
  virtual ~LentMemory() = default;
  /// Returns when another process can see the bytes. Thread-safe for disjoint ranges.
  virtual void write(std::int64_t offset, std::span<const std::byte> bytes) = 0;

  std::byte* data = nullptr;
  std::int64_t size = 0;
  Placement placement;
  /// How the other process gets at it: a descriptor for host memory, and a handle for a GPU's.
  int descriptor = -1;
  std::string cuda_ipc_handle;
  /// Its share of the engine's budget.
  std::shared_ptr<void> reservation;
};

/// Whole large pages, and whole GPU allocations, so that a mapping shows nothing else.
inline constexpr std::int64_t kLendingUnit = std::int64_t{2} << 20;

/// Sealed against resizing. Page-locked through `gpu`, unless that is null.
std::unique_ptr<LentMemory> allocate_shared_memory(std::int64_t size, Backend* gpu);

/// These throw kNoGpu in a build without CUDA.
int find_cuda_device(const std::string& pci_bus_id);
std::unique_ptr<LentMemory> allocate_device_memory(std::int64_t size, int device);

}  // namespace restride
