#include <cub/device/device_memcpy.cuh>
#include <vector>

#include "bench/cub_batched.h"
#include "bench/device.h"
#include "kernels/cuda/status.h"

namespace restride::bench {

double cub_batched_seconds(std::span<const Transform> rows, const std::byte* source,
                           std::byte* target) {
  std::vector<const void*> sources;
  std::vector<void*> targets;
  std::vector<std::uint32_t> sizes;
  for (const Transform& row : rows) {
    sources.push_back(source + row.source_offset);
    targets.push_back(target + row.target_offset);
    sizes.push_back(row.loops[0].extent * size_of(row.source_type));
  }
  const DeviceBuffer from(std::as_bytes(std::span(sources)));
  const DeviceBuffer to(std::as_bytes(std::span(targets)));
  const DeviceBuffer lengths(std::as_bytes(std::span(sizes)));
  std::size_t scratch_bytes = 0;
  const auto run = [&](void* scratch) {
    gpu::check(cub::DeviceMemcpy::Batched(
                   scratch, scratch_bytes, reinterpret_cast<const void**>(from.data()),
                   reinterpret_cast<void**>(to.data()),
                   reinterpret_cast<const std::uint32_t*>(lengths.data()), std::ssize(rows)),
               "run CUB");
  };
  run(nullptr);
  const DeviceBuffer scratch(scratch_bytes);
  return device_seconds([&] { run(scratch.data()); });
}

}  // namespace restride::bench
