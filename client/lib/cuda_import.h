#pragma once

// The CUDA driver, loaded on first use so that the client needs no CUDA to build or start.

#include <cstddef>
#include <memory>
#include <string>

namespace restride {

/// Unlike an ordinal, it means the same card to the daemon. Throws kNoGpu.
std::string pci_bus_id_of(int cuda_device);

/// Maps another process's allocation into the device's primary context. Releasing the pointer
/// waits for that context's work, since the memory may then be reused.
std::shared_ptr<std::byte> import_device_memory(int cuda_device, const std::string& ipc_handle);

}  // namespace restride
