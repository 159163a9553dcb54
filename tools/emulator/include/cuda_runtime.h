// Stand-in for the CUDA runtime, so that .cu files build unchanged as C++.
//
// Allocation, copies and synchronisation are missing on purpose: kernels take their memory from
// the framework and must be capturable in a graph, so using one of them has to fail to compile.
#pragma once

#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

#include "emulator_device.h"

#define CUDART_VERSION 13000

enum cudaError {
  cudaSuccess = 0,
  cudaErrorInvalidValue = 1,
  cudaErrorMemoryAllocation = 2,
  cudaErrorInitializationError = 3,
  cudaErrorInvalidConfiguration = 9,
  cudaErrorInsufficientDriver = 35,
  cudaErrorInvalidDeviceFunction = 98,
  cudaErrorNoDevice = 100,
  cudaErrorInvalidDevice = 101,
  cudaErrorNoKernelImageForDevice = 209,
  cudaErrorUnsupportedPtxVersion = 222,
  cudaErrorInvalidResourceHandle = 400,
  cudaErrorIllegalAddress = 700,
  cudaErrorLaunchOutOfResources = 701,
  cudaErrorMisalignedAddress = 716,
  cudaErrorLaunchFailure = 719,
  cudaErrorUnknown = 999,
};
using cudaError_t = cudaError;
using cudaStream_t = struct CUstream_st*;

struct cudaDeviceProp {
  char name[256];
  int major;
  int minor;
};

struct cudaFuncAttributes {
  int maxThreadsPerBlock;
  int ptxVersion;
  int binaryVersion;
};

// C++ linkage keeps these apart from a real libcudart that a framework may have loaded.
#pragma GCC visibility push(default)
cudaError_t cudaGetLastError();
const char* cudaGetErrorName(cudaError_t error);
const char* cudaGetErrorString(cudaError_t error);
cudaError_t cudaGetDevice(int* device);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaGetDeviceCount(int* count);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device);
cudaError_t cudaDriverGetVersion(int* version);
cudaError_t cudaRuntimeGetVersion(int* version);
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel);
cudaError_t cudaMemsetAsync(void* pointer, int value, size_t bytes, cudaStream_t stream = nullptr);
#pragma GCC visibility pop

namespace emulator {

struct Launch {
  const void* kernel;
  dim3 grid;
  dim3 block;
  void (*run_thread)(const void* parameters);
  const void* parameters;  // The only host memory that the kernel may read, constants aside.
  size_t parameter_bytes;
};

cudaError_t launch(const Launch& launch, size_t shared_bytes, cudaStream_t stream);

// Each thread gets its own copy of the arguments, so one that changes them affects no other.
template <class... Parameters, size_t... I>
auto bind(void (*kernel)(Parameters...), [[maybe_unused]] void** args, std::index_sequence<I...>) {
  const std::tuple<Parameters...> values{*static_cast<const Parameters*>(args[I])...};
  return [kernel, values] { kernel(std::get<I>(values)...); };
}

}  // namespace emulator

template <class... Parameters>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, void (*kernel)(Parameters...)) {
  return cudaFuncGetAttributes(attributes, reinterpret_cast<const void*>(kernel));
}

// The launch has finished on return, so a fault inside the kernel is this call's error.
template <class... Parameters>
cudaError_t cudaLaunchKernel(void (*kernel)(Parameters...), dim3 grid, dim3 block, void** args,
                             size_t shared_bytes = 0, cudaStream_t stream = nullptr) {
  static_assert((sizeof(Parameters) + ... + 0) <= 4096, "kernel parameters are limited to 4 KiB");
  static_assert((std::is_trivially_copyable_v<Parameters> && ...), "CUDA copies them bytewise");
  const auto call = emulator::bind(kernel, args, std::index_sequence_for<Parameters...>{});
  using Call = decltype(call);
  const auto run_thread = [](const void* parameters) { (*static_cast<Call*>(parameters))(); };
  return emulator::launch(
      {reinterpret_cast<const void*>(kernel), grid, block, run_thread, &call, sizeof(call)},
      shared_bytes, stream);
}
