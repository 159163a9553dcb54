// Finds a CUDA kernel, runs it on the arrays' own device, and says whether a device can run any.
#include <algorithm>
#include <stdexcept>
#include <thread>

#include "../table.h"
#include "architectures.h"
#include "stream.h"

namespace xgnn {

namespace gpu {
#define XGNN_DECLARE(kernel) void kernel(const Call&, Stream&);
XGNN_KERNELS(XGNN_DECLARE)
}  // namespace gpu

namespace {

// An empty kernel, built for the same architectures as all others: if it loads, they do.
__global__ void probe() {}

std::string describe(cudaError_t status) {
  cudaGetLastError();  // or the next call would report it again
  return std::string(cudaGetErrorName(status)) + ": " + cudaGetErrorString(status);
}

// An array of one axis has no features to load together.
bool is_aligned(const Array& array) {
  return array.rank < 2 || reinterpret_cast<uintptr_t>(array.data) % 16 == 0;
}

// Selects a device, and restores the caller's.
class DeviceGuard {
 public:
  explicit DeviceGuard(int device) : device_(device) {
    check(cudaGetDevice(&previous_), "find the current device");
    if (previous_ != device_) check(cudaSetDevice(device_), "select the device");
  }
  ~DeviceGuard() {
    if (previous_ != device_) cudaSetDevice(previous_);
  }

 private:
  int device_, previous_ = 0;
};

// Leaves the device selected.
CudaDevice examine(int ordinal) {
  CudaDevice device;
  cudaDriverGetVersion(&device.driver);
  try {
    check(cudaGetDeviceCount(&device.count), "count the devices");
    cudaDeviceProp properties;
    check(cudaGetDeviceProperties(&properties, ordinal), "describe the device");
    device.name = properties.name;
    device.capability = 10 * properties.major + properties.minor;
    check(cudaSetDevice(ordinal), "select the device");
    cudaFuncAttributes attributes;
    check(cudaFuncGetAttributes(&attributes, probe), "load the kernels");
  } catch (const std::runtime_error& error) {
    device.problem = error.what();
  }
  return device;
}

}  // namespace

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  throw std::runtime_error("CUDA could not " + std::string(action) + " (" + describe(status) + ")");
}

void* Stream::allocate(int64_t bytes) {
  const int64_t skip = -reinterpret_cast<uintptr_t>(scratch) % 16;
  if (skip + bytes > scratch_bytes) {
    reject("scratch is %lld bytes too small", static_cast<long long>(skip + bytes - scratch_bytes));
  }
  scratch += skip + bytes;
  scratch_bytes -= skip + bytes;
  return scratch - bytes;
}

void run_on_cuda(std::string_view name, const Call& call, int device, void* handle) {
  if (call.num_outputs == 0) reject("scratch is missing");
  Call rest = call;
  const Array& scratch = call.outputs[--rest.num_outputs];
  Stream stream{static_cast<cudaStream_t>(handle), static_cast<char*>(scratch.data),
                bytes_of(scratch),
                std::all_of(rest.inputs, rest.inputs + rest.num_inputs, is_aligned) &&
                    std::all_of(rest.outputs, rest.outputs + rest.num_outputs, is_aligned)};
  const DeviceGuard guard(device);
  count_run("cuda", name);
  // A kernel with empty outputs launches nothing, and some versions of XLA refuse an empty capture.
  if (std::none_of(rest.outputs, rest.outputs + rest.num_outputs, bytes_of)) {
    void* no_arguments[] = {nullptr};
    check(cudaLaunchKernel(probe, 1, 1, no_arguments, 0, stream.handle), "launch a kernel");
  }
#define XGNN_RUN(kernel) \
  if (name == #kernel) return gpu::kernel(rest, stream);
  XGNN_KERNELS(XGNN_RUN)
  reject("there is no kernel named %s", std::string(name).c_str());
}

CudaBuild cuda_build() { return {CUDART_VERSION, XGNN_ARCHITECTURES}; }

// This runs on a new thread, so that the caller's device need not be restored. A caller that has
// selected no device appears to have device 0, and restoring that would create a context on a card
// it may never use.
CudaDevice cuda_device(int ordinal) {
  CudaDevice device;
  std::thread([&] { device = examine(ordinal); }).join();
  return device;
}

}  // namespace xgnn
