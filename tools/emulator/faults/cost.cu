// Correct programs whose cost can be counted by hand.
#include "case.h"

// A load and a store in every lane.
KERNEL_CASE(every_lane_copies, 2, 128) { call.out[global_index()] = call.in[global_index()]; }

KERNEL_CASE(one_lane_copies, 2, 128) {
  for (int i = global_index(); threadIdx.x == 0 && i < global_index() + 128; ++i) {
    call.out[i] = call.in[i];
  }
}

// Each half of a warp idles while the other works, and they meet in between.
KERNEL_CASE(half_warps_take_turns, 1, kSize) {
  for (unsigned turn = 0; turn < 2; ++turn) {
    if (threadIdx.x / 16 % 2 == turn) call.out[threadIdx.x] = call.in[threadIdx.x];
    __syncwarp();
  }
}

// A warp that waits at a barrier lengthens the chain, but takes no steps.
KERNEL_CASE(warps_take_turns, 1, kSize) {
  for (unsigned turn = 0; turn < 2; ++turn) {
    if (threadIdx.x / 32 % 2 == turn) call.out[threadIdx.x] = call.in[threadIdx.x];
    __syncthreads();
  }
}
