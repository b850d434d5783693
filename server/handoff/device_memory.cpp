#include "base/fail.h"
#include "base/text.h"
#include "server/handoff/lent_memory.h"

#ifdef RESTRIDE_SERVER_HAS_CUDA
#include <cuda_runtime_api.h>
#endif

namespace restride {

#ifdef RESTRIDE_SERVER_HAS_CUDA
namespace {

void check_cuda(cudaError_t status, std::string_view action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  // Only an error that ended the context comes back from every later call.
  const bool sticky = cudaStreamSynchronize(cudaStreamPerThread) != cudaSuccess;
  const ErrorCode code = status == cudaErrorMemoryAllocation ? ErrorCode::kLimitExceeded
                         : sticky                            ? ErrorCode::kDeviceFault
                                                             : ErrorCode::kNoGpu;
  fail(code, "cannot {}: {}", action, cudaGetErrorString(status));
}

class DeviceMemory final : public LentMemory {
 public:
  DeviceMemory(std::int64_t bytes, int device) {
    placement = {Placement::Kind::kDevice, device};
    select_device();
    void* memory = nullptr;
    check_cuda(cudaMalloc(&memory, bytes), "allocate " + format_bytes(bytes) + " on the GPU");
    data = static_cast<std::byte*>(memory);
    size = bytes;
  }

  ~DeviceMemory() override {
    cudaSetDevice(placement.device);
    cudaFree(data);
  }

  void clear_and_export() {
    check_cuda(cudaMemsetAsync(data, 0, size, cudaStreamPerThread), "clear GPU memory");
    check_cuda(cudaStreamSynchronize(cudaStreamPerThread), "clear GPU memory");
    cudaIpcMemHandle_t handle{};
    check_cuda(cudaIpcGetMemHandle(&handle, data), "share GPU memory");
    cuda_ipc_handle.assign(handle.reserved, sizeof(handle.reserved));
  }

  void write(std::int64_t offset, std::span<const std::byte> bytes) override {
    select_device();
    check_cuda(cudaMemcpyAsync(data + offset, bytes.data(), bytes.size(), cudaMemcpyHostToDevice,
                               cudaStreamPerThread),
               "copy to the GPU");
    check_cuda(cudaStreamSynchronize(cudaStreamPerThread), "copy to the GPU");
  }

 private:
  void select_device() const { check_cuda(cudaSetDevice(placement.device), "select the GPU"); }
};

}  // namespace

int find_cuda_device(const std::string& pci_bus_id) {
  int device = 0;
  if (cudaDeviceGetByPCIBusId(&device, pci_bus_id.c_str()) != cudaSuccess) {
    cudaGetLastError();
    fail(ErrorCode::kNoGpu, "the daemon sees no GPU at PCI address {}", pci_bus_id);
  }
  return device;
}

std::unique_ptr<LentMemory> allocate_device_memory(std::int64_t size, int device) {
  auto memory = std::make_unique<DeviceMemory>(size, device);
  memory->clear_and_export();
  return memory;
}

#else

int find_cuda_device(const std::string&) {
  fail(ErrorCode::kNoGpu, "the daemon was built without CUDA");
}

std::unique_ptr<LentMemory> allocate_device_memory(std::int64_t, int) {
  fail(ErrorCode::kNoGpu, "the daemon was built without CUDA");
}

#endif

}  // namespace restride
