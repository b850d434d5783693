#include <algorithm>

#include "bench/device.h"
#include "bench/harness.h"
#include "kernels/cuda/card.h"
#include "kernels/cuda/launch.cuh"

namespace restride::bench {
namespace {

using gpu::check;

constexpr gpu::Grid kGrid{8192};

struct Noise {
  std::byte* data;
  std::int64_t size;
  std::uint64_t seed;
};

__global__ void randomize_kernel(const Noise noise) {
  for (std::int64_t at = blockIdx.x * blockDim.x + threadIdx.x; at < noise.size;
       at += gridDim.x * blockDim.x) {
    // SplitMix64's finaliser.
    std::uint64_t bits = (at + (noise.seed << 40)) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    noise.data[at] = static_cast<std::byte>(bits >> 56);
  }
}

struct Comparison {
  const std::byte* source;
  const std::byte* target;
  const float* dark;
  const float* gain;
  unsigned long long* wrong;
  std::int64_t element_size;
  std::int64_t count;
  int rank;
  Loop loops[kMaxAxes];
};

__global__ void compare_kernel(const __grid_constant__ Comparison job) {
  for (std::int64_t index = blockIdx.x * blockDim.x + threadIdx.x; index < job.count;
       index += gridDim.x * blockDim.x) {
    const std::byte* source = job.source;
    const std::byte* target = job.target;
    std::int64_t reference = 0;
    std::int64_t rest = index;
    for (int axis = job.rank - 1; axis >= 0; --axis) {
      const Loop& loop = job.loops[axis];
      source += rest % loop.extent * loop.source;
      target += rest % loop.extent * loop.target;
      reference += rest % loop.extent * loop.reference;
      rest /= loop.extent;
    }
    bool same = true;
    if (job.dark != nullptr) {
      const float pixel = *reinterpret_cast<const std::uint16_t*>(source);
      same = *reinterpret_cast<const float*>(target) ==
             (pixel - job.dark[reference]) / job.gain[reference];
    } else {
      for (int byte = 0; byte < job.element_size; ++byte) same &= source[byte] == target[byte];
    }
    if (!same) atomicAdd(job.wrong, 1);
  }
}

gpu::Handle<CUevent_st, cudaEventDestroy> record_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event), "create an event");
  gpu::Handle<CUevent_st, cudaEventDestroy> owner(event);
  check(cudaEventRecord(event), "record an event");
  return owner;
}

}  // namespace

DeviceBuffer::DeviceBuffer(std::int64_t bytes) : size_(bytes) {
  gpu::count_devices();
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes), "allocate GPU memory");
  memory_.reset(static_cast<std::byte*>(memory), cudaFree);
}

DeviceBuffer::DeviceBuffer(std::span<const std::byte> contents)
    : DeviceBuffer(std::ssize(contents)) {
  check(cudaMemcpy(data(), contents.data(), contents.size(), cudaMemcpyDefault), "upload");
}

void DeviceBuffer::randomize(std::uint64_t seed) const {
  const std::int64_t blocks = std::min(kGrid.blocks, size_ / kGrid.threads + 1);
  gpu::launch(randomize_kernel, {blocks}, nullptr, Noise{data(), size_, seed});
  check(cudaDeviceSynchronize(), "make random data");
}

void DeviceBuffer::download(std::span<std::byte> host) const {
  check(cudaMemcpy(host.data(), data(), host.size(), cudaMemcpyDefault), "download");
}

double device_seconds(const std::function<void()>& queue) {
  // Several calls between the events hide the gap before the first launch.
  constexpr int kCalls = 4;
  return median_of(5, [&] {
    const auto start = record_event();
    for (int call = 0; call < kCalls; ++call) queue();
    const auto stop = record_event();
    check(cudaEventSynchronize(stop.get()), "run a benchmark");
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start.get(), stop.get()), "read an event");
    return milliseconds / 1e3 / kCalls;
  });
}

double duplex_rate(std::span<const std::byte> up, std::span<std::byte> down) {
  const DeviceBuffer to(std::ssize(up));
  const DeviceBuffer from(std::ssize(down));
  cudaStream_t streams[2];
  for (cudaStream_t& stream : streams) check(cudaStreamCreate(&stream), "create a stream");
  const auto copy_both_ways = [&] {
    check(cudaMemcpyAsync(to.data(), up.data(), up.size(), cudaMemcpyDefault, streams[0]), "copy");
    check(cudaMemcpyAsync(down.data(), from.data(), down.size(), cudaMemcpyDefault, streams[1]),
          "copy");
    check(cudaDeviceSynchronize(), "copy");
  };
  const double seconds = median_of(5, [&] { return seconds_for(copy_both_ways); });
  for (cudaStream_t stream : streams) cudaStreamDestroy(stream);
  return static_cast<double>(up.size()) / seconds;
}

std::int64_t count_wrong(const Transform& transform, const std::byte* source,
                         const std::byte* target, const std::byte* dark, const std::byte* gain) {
  std::int64_t wrong = 0;
  const DeviceBuffer counter(std::as_bytes(std::span(&wrong, 1)));
  Comparison job{source + transform.source_offset,
                 target + transform.target_offset,
                 reinterpret_cast<const float*>(dark),
                 reinterpret_cast<const float*>(gain),
                 reinterpret_cast<unsigned long long*>(counter.data()),
                 size_of(transform.source_type),
                 1,
                 0,
                 {}};
  for (const Loop& loop : transform.loops) {
    job.loops[job.rank++] = loop;
    job.count *= loop.extent;
  }
  gpu::launch(compare_kernel, {std::min(kGrid.blocks, job.count / kGrid.threads + 1)}, nullptr,
              job);
  counter.download(std::as_writable_bytes(std::span(&wrong, 1)));
  return wrong;
}

}  // namespace restride::bench
