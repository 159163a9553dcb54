// Mistakes in launch code.
#include "case.h"

template <int kThreads>
__global__ void __launch_bounds__(kThreads, 2) copy(const __grid_constant__ Call call) {
  __shared__ int tile[kThreads];
  const int i = global_index();
  if (i >= kSize) return;
  tile[threadIdx.x] = call.in[i];
  call.out[i] = tile[threadIdx.x];
}

static cudaError_t launch_copy(Call call) { return launch(copy<128>, 2, 128, call); }

HOST_CASE(wrong_stream) {
  if (call.faulty) call.stream = nullptr;
  return launch_copy(call);
}

HOST_CASE(memset_on_wrong_stream) {
  cudaMemsetAsync(call.out, 0, sizeof(int), call.faulty ? nullptr : call.stream);
  return launch_copy(call);
}

HOST_CASE(stray_memset) {
  cudaMemsetAsync(call.out, 0, kSize * sizeof(int) + call.faulty, call.stream);
  return launch_copy(call);
}

HOST_CASE(wrong_current_device) {
  cudaSetDevice(call.faulty ? 1 : 0);
  const cudaError_t error = launch_copy(call);
  cudaSetDevice(0);
  return error;
}

HOST_CASE(host_reads_device) {
  if (call.faulty && call.in[0] != 0) return cudaErrorInvalidValue;
  return launch_copy(call);
}

HOST_CASE(device_reads_host) {
  const int on_host[kSize] = {};
  if (call.faulty) call.in = on_host;
  return launch_copy(call);
}

HOST_CASE(empty_grid) { return launch(copy<128>, call.faulty ? 0 : 2, 128, call); }

HOST_CASE(grid_too_tall) { return launch(copy<128>, dim3(2, call.faulty ? 65536 : 1), 128, call); }

HOST_CASE(block_too_large) { return launch(copy<1024>, 1, 1024 + call.faulty, call); }

HOST_CASE(over_launch_bounds) { return launch(copy<128>, 2, call.faulty ? 160 : 128, call); }

// What a library asks before its first launch. Never launches the kernel that it asks about.
extern "C" cudaError_t probe(int device, int* count, int* capability) {
  if (const cudaError_t error = cudaGetDeviceCount(count)) return error;
  cudaDeviceProp properties;
  if (const cudaError_t error = cudaGetDeviceProperties(&properties, device)) return error;
  *capability = 10 * properties.major + properties.minor;
  cudaSetDevice(device);
  cudaFuncAttributes attributes;
  cudaFuncGetAttributes(&attributes, copy<64>);
  return cudaGetLastError();
}
