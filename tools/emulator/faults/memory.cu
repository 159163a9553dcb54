// Accesses to the wrong place, and data that nobody wrote.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "case.h"

KERNEL_CASE(stray_write, 3, 128) {
  const int i = global_index();
  if (i < kSize + call.faulty) call.out[i] = i;
}

KERNEL_CASE(stray_read, 2, 128) {
  const int i = global_index();
  call.out[i] = call.in[i - call.faulty];
}

KERNEL_CASE(stray_ldg, 2, 128) {
  const int i = global_index();
  call.out[i] = __ldg(call.in + i + call.faulty);
}

KERNEL_CASE(stray_shared_index, 8, 32) {
  __shared__ int tile[2][32];
  tile[0][threadIdx.x + call.faulty] = call.in[global_index()];
  __syncwarp();
  call.out[global_index()] = tile[0][threadIdx.x];
}

KERNEL_CASE(misaligned_load, 1, kSize / 4) {
  const int i = 4 * threadIdx.x;
  const int* from = call.in + i + (call.faulty && i == 0 ? 2 : 0);
  *reinterpret_cast<uint4*>(call.out + i) = *reinterpret_cast<const uint4*>(from);
}

KERNEL_CASE(misaligned_store, 1, kSize / 4) {
  const int i = 4 * threadIdx.x;
  int* to = call.out + i + (call.faulty && i == 0);
  *reinterpret_cast<uint4*>(to) = __ldg(reinterpret_cast<const uint4*>(call.in + i));
}

KERNEL_CASE(misaligned_ldg, 1, kSize / 4) {
  const int i = 4 * threadIdx.x;
  const int* from = call.in + i + (call.faulty && i == 0);
  *reinterpret_cast<uint4*>(call.out + i) = __ldg(reinterpret_cast<const uint4*>(from));
}

KERNEL_CASE(stale_ldg, 2, 128) {
  const int i = global_index();
  call.out[i] = 0;
  call.out[i] = __ldg(call.faulty ? call.out + i : call.in + i);
}

KERNEL_CASE(unwritten_output, 2, 128) {
  const int i = global_index();
  if (i < kSize - call.faulty) call.out[i] = call.in[i];
}

KERNEL_CASE(unwritten_accumulator, 2, 128) {
  const int i = global_index();
  if (!call.faulty) call.out[i] = 0;
  call.out[i] += call.in[i];
}

// What another block left in shared memory does not count.
KERNEL_CASE(unwritten_shared, 8, 32) {
  __shared__ int tile[32];
  if (!call.faulty || blockIdx.x != 5) tile[threadIdx.x] = call.in[global_index()];
  __syncthreads();
  call.out[global_index()] = tile[threadIdx.x];
}

KERNEL_CASE(division_by_zero, 2, 128) {
  const int i = global_index();
  call.out[i] = call.in[i] / call.in[!call.faulty];
}

// No fault. Every odd input is a tie: float16 steps by 2 from 2048, and bfloat16 from 256.
KERNEL_CASE(rounding, 2, 128) {
  const int i = global_index();
  const unsigned short half = __half_as_ushort(__float2half_rn(2048.0f + i));
  const unsigned short bfloat = __bfloat16_as_ushort(__float2bfloat16_rn(256.0f + i));
  call.out[i] = static_cast<int>(__half2float(__ushort_as_half(half))) * 1000 +
                static_cast<int>(__bfloat162float(__ushort_as_bfloat16(bfloat)));
}
