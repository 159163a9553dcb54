// A case is a correct program that makes one mistake if `faulty` is set. It is real CUDA too.
#pragma once

#include <cuda_runtime.h>

constexpr int kSize = 256;
constexpr unsigned kFullMask = 0xFFFFFFFF;

struct Call {
  const int* in;  // 0, 1, ..., kSize - 1
  int* out;       // kSize elements, unwritten
  cudaStream_t stream;
  bool faulty;
};

inline cudaError_t launch(void (*kernel)(Call), dim3 grid, dim3 block, Call call) {
  void* args[] = {&call};
  return cudaLaunchKernel(kernel, grid, block, args, 0, call.stream);
}

__device__ __forceinline__ int global_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

// Opens a case's host function.
#define HOST_CASE(name) extern "C" cudaError_t name(Call call)

// Opens a case's kernel, which is launched once.
#define KERNEL_CASE(name, blocks, threads)                                 \
  __global__ void name##_kernel(Call call);                                \
  HOST_CASE(name) { return launch(name##_kernel, blocks, threads, call); } \
  __global__ void name##_kernel(Call call)
