// Stands in for the whole module in a build without the CUDA toolkit.

#include "base/fail.h"
#include "kernels/cuda/cuda_backend.h"
#include "restride/copy.h"

namespace restride {
namespace {

[[noreturn]] void refuse() {
  fail(ErrorCode::kNoGpu, "no usable GPU: this restride was built without the CUDA toolkit");
}

}  // namespace

std::shared_ptr<Backend> make_cuda_backend(const CudaOptions& /*options*/) { refuse(); }

void copy(const Strided<const void>& /*source*/, const Strided<void>& /*target*/,
          std::int64_t /*element_size*/, CUstream_st* /*stream*/) {
  refuse();
}

}  // namespace restride
