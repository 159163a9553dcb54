// Lanes and threads that do not all come to the same collective.
#include "case.h"

KERNEL_CASE(shuffle_after_exit, 3, 96) {
  const int i = global_index();
  if (i >= kSize - call.faulty) return;
  call.out[i] = __shfl_xor_sync(kFullMask, call.in[i], 1);
}

KERNEL_CASE(divergent_shuffle, 2, 128) {
  const int i = global_index();
  if (call.faulty && i % 2) {
    call.out[i] = __shfl_xor_sync(kFullMask, -1, 1);
  } else {
    call.out[i] = __shfl_xor_sync(kFullMask, call.in[i], 1);
  }
}

// Groups of eight lanes loop a different number of times, and then the whole warp meets.
KERNEL_CASE(mask_too_wide, 2, 128) {
  const int i = global_index(), group = i % 32 / 8;
  const unsigned mask = call.faulty ? kFullMask : 0xFFu << 8 * group;
  int value = call.in[i];
  for (int round = 0; round < 2 * group + 1; ++round) value = __shfl_xor_sync(mask, value, 1, 8);
  __syncwarp();
  call.out[i] = value;
}

KERNEL_CASE(lane_outside_own_mask, 2, 128) {
  const int i = global_index();
  const unsigned mask = call.faulty || i % 32 < 16 ? 0xFFFF : 0xFFFF0000;
  call.out[i] = __shfl_xor_sync(mask, call.in[i], 1);
}

KERNEL_CASE(source_outside_mask, 2, 128) {
  const int i = global_index();
  const unsigned mask = i % 32 < 16 ? 0xFFFF : 0xFFFF0000;
  call.out[i] = __shfl_sync(mask, call.in[i], 3, call.faulty ? 32 : 16);
}

KERNEL_CASE(divergent_barrier, 2, 128) {
  if (call.faulty && threadIdx.x < 32) __syncthreads();
  call.out[global_index()] = call.in[global_index()];
  __syncthreads();
}

// No fault in the rest: they pin down what each collective returns.

KERNEL_CASE(shuffle_up, 2, 128) {
  const int i = global_index();
  const long long wide = static_cast<long long>(call.in[i]) << 32;
  call.out[i] = static_cast<int>(__shfl_up_sync(kFullMask, wide, 3, 8) >> 32);
}

KERNEL_CASE(shuffle_down, 2, 128) {
  const int i = global_index();
  call.out[i] = static_cast<int>(2 * __shfl_down_sync(kFullMask, 0.5 * call.in[i], 3, 8));
}

KERNEL_CASE(shuffle_across_segments, 2, 128) {
  const int i = global_index();
  call.out[i] = static_cast<int>(__shfl_xor_sync(kFullMask, 1.0f * call.in[i], 8, 8));
}

KERNEL_CASE(votes, 2, 128) {
  const int i = global_index();
  const unsigned mask = 0xFu << (i % 32 & ~3);
  call.out[i] = __popc(__ballot_sync(mask, i % 4)) + 10 * __any_sync(mask, i == 5);
}

KERNEL_CASE(three_dimensions, dim3(2, 2, 2), dim3(4, 2, 4)) {
  const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const int i = ((block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * 4 + threadIdx.x;
  call.out[i] = __shfl_xor_sync(kFullMask, call.in[i], 21);
}
