// Runs a grid: one block at a time, one thread at a time, in an order drawn from the seed.
#pragma once

#include <cuda_runtime.h>

#include <array>

#include "fiber.h"

namespace emulator {

// What a lane brought to the collective at which it waits, and what it takes away.
struct Arrival {
  Collective kind;
  unsigned mask;
  unsigned source;  // The lane that a shuffle reads.
  uint64_t value;
  uint64_t result;
};

struct Thread {
  Fiber* fiber = nullptr;  // Held only from the thread's start to its exit.
  uint3 index;
  Site site;  // Where it waits.
  Arrival arrival;
  // Lane l's accesses before time synced[l] are ordered before this thread's next.
  std::array<uint64_t, warpSize> synced;
};

// One bit per lane. A live lane is running or in exactly one of the three sets.
struct Warp {
  unsigned ready;
  unsigned at_collective;
  unsigned at_barrier;
};

template <class Visit>
void for_each_lane(unsigned mask, Visit visit) {
  for (; mask; mask &= mask - 1) visit(std::countr_zero(mask));
}

struct Execution {
  const Launch* launch = nullptr;
  int device = 0;
  unsigned running = 0;  // Linear index in the block.
  // Logical time, which never restarts, and its value at the latest event of each kind.
  uint64_t now = 1;
  uint64_t launch_time = 0;
  uint64_t block_time = 0;
  uint64_t barrier_time = 0;
  std::array<Warp, Fiber::kMaxCount / warpSize> warps;
  std::array<Thread, Fiber::kMaxCount> threads;

  Thread& thread() { return threads[running]; }
};

extern Execution execution;

void seed_schedule(uint64_t seed);

// The caller holds the lock and has checked the launch's limits.
cudaError_t run_grid(const Launch& launch, int device);

// From device code: records a fault at the running thread, and ends the launch with `error`.
[[noreturn]] __attribute__((format(printf, 2, 3))) void abandon(cudaError_t error,
                                                                const char* format, ...);

}  // namespace emulator
