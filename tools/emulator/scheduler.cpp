#include "scheduler.h"

#include <algorithm>
#include <cfenv>
#include <cstdarg>
#include <cstdio>
#include <deque>
#include <numeric>
#include <utility>
#include <vector>

#include "access.h"
#include "cost.h"
#include "device_memory.h"
#include "host.h"
#include "image.h"

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

namespace emulator {

Execution execution;

namespace {

std::deque<Fiber> fibers;
// Last in, first out: threads that never wait all run on one stack, which stays in cache.
std::vector<Fiber*> idle_fibers;

cudaError_t failure;
char failure_text[512];

uint64_t random_state = 0;

// A linear congruential generator, of which only the high bits are any good.
unsigned random_below(unsigned bound) {
  random_state = random_state * 6364136223846793005u + 1442695040888963407u;
  return static_cast<unsigned>((random_state >> 32) * bound >> 32);
}

uint3 unflatten(uint64_t index, dim3 shape) {
  return {static_cast<unsigned>(index % shape.x), static_cast<unsigned>(index / shape.x % shape.y),
          static_cast<unsigned>(index / shape.x / shape.y)};
}

void run_threads_forever() {
  for (;;) {
    execution.launch->run_thread(execution.launch->parameters);
    check_racing_stores();
    Fiber* fiber = std::exchange(execution.thread().fiber, nullptr);
    idle_fibers.push_back(fiber);
    fiber->suspend();
  }
}

void select_thread(unsigned index) {
  execution.running = index;
  threadIdx = execution.thread().index;
}

void resume(unsigned index) {
  select_thread(index);
  Thread& thread = execution.thread();
  if (!thread.fiber) {
    if (idle_fibers.empty()) idle_fibers.push_back(&fibers.emplace_back(run_threads_forever));
    thread.fiber = idle_fibers.back();
    idle_fibers.pop_back();
  }
  thread.fiber->resume();
}

// No lane can run, so those at a collective would wait for ever.
void report_stuck_warp(unsigned first_thread, const Warp& warp) {
  select_thread(first_thread + std::countr_zero(warp.at_collective));
  const Thread& thread = execution.thread();
  const unsigned mask = thread.arrival.mask;
  unsigned missing = mask & ~warp.at_collective;
  for (unsigned lane = 0; lane < warpSize; ++lane) {
    if (execution.threads[first_thread + lane].arrival.mask != mask) missing |= mask & 1u << lane;
  }
  const int lane = std::countr_zero(missing);
  const char* reason = warp.at_collective >> lane & 1 ? "waits with another mask"
                       : warp.at_barrier >> lane & 1  ? "waits at __syncthreads"
                                                      : "has exited or does not exist";
  failure = cudaErrorLaunchFailure;
  std::snprintf(failure_text, sizeof(failure_text),
                "divergent collective at %s:%d: mask 0x%08x names lane %d, which %s",
                thread.site.file, thread.site.line, mask, lane, reason);
}

// Runs the warp as far as it can go, which puts it as far ahead of the others as is allowed.
void run_warp(unsigned index) {
  Warp& warp = execution.warps[index];
  while (warp.ready && !failure) {
    const int start = random_below(warpSize);
    const int lane = (start + std::countr_zero(std::rotr(warp.ready, start))) % warpSize;
    warp.ready &= ~(1u << lane);
    resume(index * warpSize + lane);
  }
  if (warp.at_collective && !failure) report_stuck_warp(index * warpSize, warp);
}

// Every live thread now waits at some __syncthreads. False if none is left, or they disagree.
bool release_barrier(unsigned warp_count) {
  const Site* first = nullptr;
  for (unsigned index = 0; index < warp_count; ++index) {
    Warp& warp = execution.warps[index];
    for (unsigned lanes = warp.at_barrier; lanes; lanes &= lanes - 1) {
      const unsigned thread = index * warpSize + std::countr_zero(lanes);
      const Site& site = execution.threads[thread].site;
      if (!first) first = &site;
      if (site.line == first->line) continue;
      select_thread(thread);
      failure = cudaErrorLaunchFailure;
      std::snprintf(failure_text, sizeof(failure_text),
                    "divergent barrier: __syncthreads at %s:%d while another thread waits at %s:%d",
                    site.file, site.line, first->file, first->line);
      return false;
    }
    warp.ready = std::exchange(warp.at_barrier, 0);
  }
  execution.barrier_time = ++execution.now;
  return first != nullptr;
}

void run_block(unsigned thread_count) {
  execution.block_time = execution.barrier_time = ++execution.now;
  const unsigned warp_count = (thread_count + warpSize - 1) / warpSize;
  unsigned order[Fiber::kMaxCount / warpSize];
  for (unsigned i = 0; i < warp_count; ++i) {
    const unsigned absent = warpSize - std::min<unsigned>(warpSize, thread_count - i * warpSize);
    execution.warps[i] = {.ready = ~0u >> absent, .at_collective = 0, .at_barrier = 0};
    order[i] = i;
  }
  do {
    for (unsigned i = 0; i < warp_count && !failure; ++i) {
      std::swap(order[i], order[i + random_below(warp_count - i)]);
      run_warp(order[i]);
    }
    count_phase(thread_count);
  } while (!failure && release_barrier(warp_count));
  count_block();
}

// A stride coprime to the count visits each block once, with no list of them.
void run_blocks(unsigned thread_count) {
  const uint64_t count = uint64_t{gridDim.x} * gridDim.y * gridDim.z;
  uint64_t stride = random_below(~0u) % count;
  while (std::gcd(stride, count) != 1) ++stride;
  uint64_t block = random_below(~0u) % count;
  for (uint64_t done = 0; done < count && !failure; ++done, block = (block + stride) % count) {
    blockIdx = unflatten(block, gridDim);
    run_block(thread_count);
  }
}

void reclaim_fibers() {
  for (Thread& thread : execution.threads) {
    if (!thread.fiber) continue;
    thread.fiber->restart();
    idle_fibers.push_back(std::exchange(thread.fiber, nullptr));
  }
}

}  // namespace

// The shifts break the linearity, or neighbouring seeds would give related schedules.
void seed_schedule(uint64_t seed) {
  for (int round = 0; round < 3; ++round) seed = (seed ^ seed >> 31) * 0x9E3779B97F4A7C15u;
  random_state = seed;
}

cudaError_t run_grid(const Launch& launch, int device) {
  execution.launch = &launch;
  execution.device = device;
  execution.launch_time = ++execution.now;
  gridDim = launch.grid;
  blockDim = launch.block;
  unsigned thread_count = 0;
  for (unsigned z = 0; z < blockDim.z; ++z) {
    for (unsigned y = 0; y < blockDim.y; ++y) {
      for (unsigned x = 0; x < blockDim.x; ++x) execution.threads[thread_count++].index = {x, y, z};
    }
  }
  failure = cudaSuccess;
  prepare_access_checks();

  // A GPU keeps denormals whatever the launching thread does, and XLA's threads flush them.
  std::fenv_t host_environment;
  std::fegetenv(&host_environment);
  std::fesetenv(FE_DFL_ENV);
  {
    const OpenMemory open(live_range());
    run_blocks(thread_count);
  }
  std::fesetenv(&host_environment);
  count_launch();

  if (failure) {
    reclaim_fibers();
    record_fault("%s; thread (%u, %u, %u) of block (%u, %u, %u) in %s", failure_text, threadIdx.x,
                 threadIdx.y, threadIdx.z, blockIdx.x, blockIdx.y, blockIdx.z,
                 function_name(launch.kernel).c_str());
  }
  return failure;
}

void abandon(cudaError_t error, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(failure_text, sizeof(failure_text), format, arguments);
  va_end(arguments);
  failure = error;
  execution.thread().fiber->suspend();
  __builtin_unreachable();
}

}  // namespace emulator
