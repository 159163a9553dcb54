// The names and texts of errors, as the real runtime gives them.
#include <cuda_runtime.h>

namespace {

struct Description {
  cudaError_t error;
  const char* name;
  const char* text;
};

#define DESCRIBE(error, text) {error, #error, text}
constexpr Description kDescriptions[] = {
    DESCRIBE(cudaSuccess, "no error"),
    DESCRIBE(cudaErrorInvalidValue, "invalid argument"),
    DESCRIBE(cudaErrorMemoryAllocation, "out of memory"),
    DESCRIBE(cudaErrorInitializationError, "initialization error"),
    DESCRIBE(cudaErrorInvalidConfiguration, "invalid configuration argument"),
    DESCRIBE(cudaErrorInsufficientDriver,
             "CUDA driver version is insufficient for CUDA runtime version"),
    DESCRIBE(cudaErrorInvalidDeviceFunction, "invalid device function"),
    DESCRIBE(cudaErrorNoDevice, "no CUDA-capable device is detected"),
    DESCRIBE(cudaErrorInvalidDevice, "invalid device ordinal"),
    DESCRIBE(cudaErrorNoKernelImageForDevice,
             "no kernel image is available for execution on the device"),
    DESCRIBE(cudaErrorUnsupportedPtxVersion,
             "the provided PTX was compiled with an unsupported toolchain."),
    DESCRIBE(cudaErrorInvalidResourceHandle, "invalid resource handle"),
    DESCRIBE(cudaErrorIllegalAddress, "an illegal memory access was encountered"),
    DESCRIBE(cudaErrorLaunchOutOfResources, "too many resources requested for launch"),
    DESCRIBE(cudaErrorMisalignedAddress, "misaligned address"),
    DESCRIBE(cudaErrorLaunchFailure, "unspecified launch failure"),
    DESCRIBE(cudaErrorUnknown, "unknown error"),
};

Description describe(cudaError_t error) {
  for (const Description& description : kDescriptions) {
    if (description.error == error) return description;
  }
  return {error, "unrecognized error code", "unrecognized error code"};
}

}  // namespace

const char* cudaGetErrorName(cudaError_t error) { return describe(error).name; }
const char* cudaGetErrorString(cudaError_t error) { return describe(error).text; }
