#include "kernels/cuda/status.h"

#include "base/fail.h"

namespace restride::gpu {
namespace {

ErrorCode code_of(cudaError_t status) {
  switch (status) {
    case cudaErrorMemoryAllocation:
      return ErrorCode::kLimitExceeded;
    case cudaErrorDevicesUnavailable:
    case cudaErrorInsufficientDriver:
    case cudaErrorNoDevice:
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorUnsupportedPtxVersion:
      return ErrorCode::kNoGpu;
    case cudaErrorAssert:
    case cudaErrorContained:
    case cudaErrorECCUncorrectable:
    case cudaErrorExternalDevice:
    case cudaErrorHardwareStackError:
    case cudaErrorIllegalAddress:
    case cudaErrorIllegalInstruction:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorInvalidPc:
    case cudaErrorLaunchFailure:
    case cudaErrorLaunchTimeout:
    case cudaErrorMisalignedAddress:
    case cudaErrorMpsClientTerminated:
    case cudaErrorNvlinkUncorrectable:
    case cudaErrorUnknown:
      return ErrorCode::kDeviceFault;
    default:
      return ErrorCode::kInternal;
  }
}

}  // namespace

void check(cudaError_t status, std::string_view action) {
  if (status == cudaSuccess) return;
  // Otherwise the thread's next cudaGetLastError, perhaps the caller's own, reports it again.
  cudaGetLastError();
  fail(code_of(status), "cannot {}: {} (CUDA error {})", action, cudaGetErrorString(status),
       static_cast<int>(status));
}

int count_devices() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count > 0) return count;
  if (status != cudaErrorInsufficientDriver) {
    fail(ErrorCode::kNoGpu, "no usable GPU: {}",
         cudaGetErrorString(status == cudaSuccess ? cudaErrorNoDevice : status));
  }
  // The runtime gives one error for both; only the version tells them apart.
  int driver = 0;
  cudaDriverGetVersion(&driver);
  if (driver == 0) fail(ErrorCode::kNoGpu, "no usable GPU: no NVIDIA driver is installed");
  fail(ErrorCode::kNoGpu,
       "no usable GPU: the NVIDIA driver is too old (it supports CUDA {}.{}, and this build needs "
       "CUDA {})",
       driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000);
}

}  // namespace restride::gpu
