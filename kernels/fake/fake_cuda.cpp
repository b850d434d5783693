#include "kernels/cuda/cuda_backend.h"
#include "kernels/fake/fake_device.h"

namespace restride {

std::shared_ptr<Backend> make_cuda_backend(const CudaOptions& options) {
  return std::make_shared<FakeDevice>(
      FakeDevice::Options{.memory_bytes = options.memory_bytes, .declines_every = 5});
}

}  // namespace restride
