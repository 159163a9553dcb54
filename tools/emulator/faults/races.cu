// Threads that share memory without the ordering that they need.
#include "case.h"

KERNEL_CASE(missing_barrier, 1, kSize) {
  __shared__ int tile[kSize];
  const int i = threadIdx.x;
  tile[i] = call.in[i];
  if (!call.faulty) __syncthreads();
  call.out[i] = tile[kSize - 1 - i];
}

KERNEL_CASE(missing_barrier_before_reuse, 1, kSize) {
  __shared__ int tile[kSize];
  const int i = threadIdx.x;
  tile[i] = call.in[i];
  __syncthreads();
  const int value = tile[kSize - 1 - i];
  if (!call.faulty) __syncthreads();
  tile[i] = value;
  __syncthreads();
  call.out[i] = tile[kSize - 1 - i];
}

// A shuffle brings the lanes together but does not order their memory.
KERNEL_CASE(missing_syncwarp, 2, kSize / 2) {
  __shared__ int tile[4][32];
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  tile[warp][lane] = call.in[global_index()];
  const int partner = __shfl_xor_sync(kFullMask, lane, 1);
  if (!call.faulty) __syncwarp();
  call.out[global_index()] = tile[warp][partner];
}

// Lane 0 reaches lane 2 only through lane 1.
KERNEL_CASE(broken_syncwarp_chain, kSize, 3) {
  __shared__ int value;
  if (threadIdx.x == 0) value = call.in[blockIdx.x];
  if (threadIdx.x < 2 && !call.faulty) __syncwarp(0b011);
  if (threadIdx.x > 0) __syncwarp(0b110);
  if (threadIdx.x == 2) call.out[blockIdx.x] = value;
}

// One thread a block, so no schedule of whole blocks loses an update.
__global__ void count(Call call) {
  int* counter = &call.out[call.in[blockIdx.x] % 4];
  if (call.faulty) {
    ++*counter;
  } else {
    atomicAdd(counter, 1);
  }
}

HOST_CASE(missing_atomic) {
  cudaMemsetAsync(call.out, 0, kSize * sizeof(int), call.stream);
  return launch(count, kSize, 1, call);
}

// Many threads may store to one place if they agree on the value.
KERNEL_CASE(conflicting_stores, 4, kSize) {
  call.out[threadIdx.x] = call.in[threadIdx.x] + (call.faulty ? blockIdx.x : 0);
}

// A block reads what its neighbour may be writing, which is 0 or the neighbour's input.
template <class Word>
__global__ void peek(Call call) {
  Word* out = call.out;
  const int seen = out[blockIdx.x ^ 1];
  out[blockIdx.x] = seen < 0 ? seen : call.in[blockIdx.x];
}

HOST_CASE(missing_volatile) {
  cudaMemsetAsync(call.out, 0, kSize * sizeof(int), call.stream);
  return launch(call.faulty ? peek<int> : peek<volatile int>, kSize, 1, call);
}

__global__ void take_ticket(Call call) {
  const int ticket = atomicAdd(&call.out[0], 1);
  if (ticket > 0) call.out[ticket] = global_index();
}

// No fault: writes out the order in which the threads ran.
HOST_CASE(schedule) {
  cudaMemsetAsync(call.out, 0, sizeof(int), call.stream);
  return launch(take_ticket, 4, kSize / 4, call);
}
