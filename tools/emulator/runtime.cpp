// The host side of cuda_runtime.h.
#include <cuda_runtime.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <utility>

#include "device_memory.h"
#include "host.h"
#include "image.h"
#include "machine.h"
#include "scheduler.h"
#include "signals.h"

using namespace emulator;

namespace {

constexpr int kLowestBuiltCapability = 75;
constexpr size_t kMaxSharedBytes = 48 << 10;

// A driver serves any runtime of its own major version or an older one.
cudaError_t check_driver() {
  if (machine.driver_version / 1000 < CUDART_VERSION / 1000) {
    return set_error(cudaErrorInsufficientDriver);
  }
  return set_error(machine.capabilities.empty() ? cudaErrorNoDevice : cudaSuccess);
}

cudaError_t check_device(int device) {
  if (const cudaError_t error = check_driver()) return error;
  return set_error(machine.has_device(device) ? cudaSuccess : cudaErrorInvalidDevice);
}

cudaError_t check_kernel_image(int device) {
  if (const cudaError_t error = check_device(device)) return error;
  const bool built = machine.capabilities[device] >= kLowestBuiltCapability;
  return set_error(built ? cudaSuccess : cudaErrorNoKernelImageForDevice);
}

cudaError_t check_stream(const char* work, cudaStream_t stream, int device) {
  if (stream == stream_of(device)) return cudaSuccess;
  for (int other = 0; machine.has_device(other); ++other) {
    if (stream != stream_of(other)) continue;
    record_fault("wrong device: %s on the stream of device %d while device %d is current", work,
                 other, device);
    return set_error(cudaErrorInvalidResourceHandle);
  }
  record_fault("wrong stream: %s on %s, not the caller's stream for device %d", work,
               stream ? "an unknown stream" : "the null stream", device);
  return set_error(cudaErrorInvalidResourceHandle);
}

bool fits(dim3 shape, dim3 limit) {
  return shape.x && shape.y && shape.z && shape.x <= limit.x && shape.y <= limit.y &&
         shape.z <= limit.z;
}

cudaError_t check_limits(const Launch& launch, size_t shared_bytes) {
  const dim3 grid = launch.grid, block = launch.block;
  const auto refuse = [&](cudaError_t error, const char* rule) {
    record_fault("launch limit: %s; grid (%u, %u, %u), block (%u, %u, %u) in %s", rule, grid.x,
                 grid.y, grid.z, block.x, block.y, block.z, function_name(launch.kernel).c_str());
    return set_error(error);
  };
  if (!fits(grid, {0x7FFFFFFF, 65535, 65535})) {
    return refuse(cudaErrorInvalidConfiguration, "a grid runs from 1 to (2^31 - 1, 65535, 65535)");
  }
  const unsigned threads = block.x * block.y * block.z;
  if (!fits(block, {1024, 1024, 64}) || threads > 1024) {
    return refuse(cudaErrorInvalidConfiguration, "a block has 1 to 1024 threads, and z up to 64");
  }
  if (static_cast<int>(threads) > max_block_threads(launch.kernel)) {
    return refuse(cudaErrorLaunchOutOfResources, "the block exceeds __launch_bounds__");
  }
  if (shared_bytes > kMaxSharedBytes) {
    return refuse(cudaErrorInvalidValue, "a block has up to 48 KiB of shared memory");
  }
  return cudaSuccess;
}

}  // namespace

cudaError_t emulator::launch(const Launch& launch, size_t shared_bytes, cudaStream_t stream) {
  const auto guard = lock();
  const int device = host_thread().device;
  if (const cudaError_t error = check_kernel_image(device)) return error;
  if (const cudaError_t error = check_stream("launch", stream, device)) return error;
  if (const cudaError_t error = check_limits(launch, shared_bytes)) return error;
  install_signal_handlers();
  ++machine.launches;
  machine.launched_kernels.insert(launch.kernel);
  return set_error(run_grid(launch, device));
}

cudaError_t cudaMemsetAsync(void* pointer, int value, size_t bytes, cudaStream_t stream) {
  const auto guard = lock();
  const int device = host_thread().device;
  if (const cudaError_t error = check_device(device)) return error;
  if (const cudaError_t error = check_stream("memset", stream, device)) return error;
  if (bytes == 0) return cudaSuccess;
  const Range range{address_of(pointer), bytes};
  Allocation* allocation = find_allocation(range);
  if (!allocation || allocation->device != device) {
    record_fault("%s: %zu-byte memset at %s", allocation ? "wrong device" : "stray access", bytes,
                 locate(range.begin).text);
    return set_error(cudaErrorInvalidValue);
  }
  const OpenMemory open(range);
  std::memset(pointer, value, bytes);
  mark_written(*allocation, range);
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
  const auto guard = lock();
  const int device = host_thread().device;
  if (const cudaError_t error = check_kernel_image(device)) return error;
  *attributes = {.maxThreadsPerBlock = max_block_threads(kernel),
                 .ptxVersion = kLowestBuiltCapability,
                 .binaryVersion = machine.capabilities[device]};
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  const auto guard = lock();
  if (const cudaError_t error = check_driver()) return error;
  *device = host_thread().device;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  const auto guard = lock();
  if (const cudaError_t error = check_device(device)) return error;
  host_thread().device = device;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  const auto guard = lock();
  if (const cudaError_t error = check_driver()) return error;
  *count = static_cast<int>(machine.capabilities.size());
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  const auto guard = lock();
  if (const cudaError_t error = check_device(device)) return error;
  const int capability = machine.capabilities[device];
  std::snprintf(properties->name, sizeof(properties->name), "Emulated sm_%d", capability);
  properties->major = capability / 10;
  properties->minor = capability % 10;
  return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int* version) {
  const auto guard = lock();
  *version = machine.driver_version;
  return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetLastError() { return std::exchange(host_thread().last_error, cudaSuccess); }
