#include "client/lib/cuda_import.h"

#include <dlfcn.h>

#include <array>

#include "base/fail.h"

namespace restride {
namespace {

struct IpcHandle {
  std::array<char, 64> bytes;
};

/// Returns the CUresult. The arguments' types must be those of cuda.h.
template <typename... Args>
int try_driver(const char* name, Args... args) {
  static void* const library = ::dlopen("libcuda.so.1", RTLD_NOW);
  void* function = library == nullptr ? nullptr : ::dlsym(library, name);
  constexpr int kNotFound = 500;
  return function == nullptr ? kNotFound : reinterpret_cast<int (*)(Args...)>(function)(args...);
}

template <typename... Args>
void call_driver(const char* name, Args... args) {
  const int status = try_driver(name, args...);
  if (status == 0) return;
  const char* reason = "there is no NVIDIA driver";
  try_driver("cuGetErrorString", status, &reason);
  fail(ErrorCode::kNoGpu, "cannot take a result on the GPU: {} ({})",
       reason == nullptr ? "unknown error" : reason, name);
}

int driver_device(int ordinal) {
  call_driver("cuInit", 0U);
  int device = 0;
  call_driver("cuDeviceGet", &device, ordinal);
  return device;
}

class CurrentContext {
 public:
  explicit CurrentContext(void* context)
      : pushed_(try_driver("cuCtxPushCurrent_v2", context) == 0) {}
  ~CurrentContext() {
    void* popped = nullptr;
    if (pushed_) try_driver("cuCtxPopCurrent_v2", &popped);
  }

 private:
  bool pushed_;
};

}  // namespace

std::string pci_bus_id_of(int cuda_device) {
  std::array<char, 32> text{};
  call_driver("cuDeviceGetPCIBusId", text.data(), static_cast<int>(text.size()),
              driver_device(cuda_device));
  return text.data();
}

std::shared_ptr<std::byte> import_device_memory(int cuda_device, const std::string& ipc_handle) {
  const int device = driver_device(cuda_device);
  void* retained = nullptr;
  call_driver("cuDevicePrimaryCtxRetain", &retained, device);
  const std::shared_ptr<void> context(
      retained, [device](void*) { try_driver("cuDevicePrimaryCtxRelease_v2", device); });

  constexpr unsigned kLazyEnablePeerAccess = 1;
  IpcHandle handle{};
  ipc_handle.copy(handle.bytes.data(), handle.bytes.size());
  unsigned long long address = 0;
  const CurrentContext current(context.get());
  call_driver("cuIpcOpenMemHandle_v2", &address, handle, kLazyEnablePeerAccess);
  return {reinterpret_cast<std::byte*>(address), [context, address](std::byte*) {
            const CurrentContext closing(context.get());
            try_driver("cuCtxSynchronize");
            try_driver("cuIpcCloseMemHandle", address);
          }};
}

}  // namespace restride
