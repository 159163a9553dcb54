// Control interface of the CUDA emulator: what a driver and a framework would do around a launch.
// Every function may be called from any thread. The fault and the current device are per thread.
#pragma once

#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)
extern "C" {

// Device memory filled with 0xFF, at a multiple of 256 plus `misalign`. Null after a fault.
void* emulator_allocate(int device, size_t bytes, size_t misalign);
void emulator_free(void* device_ptr);
void emulator_upload(void* device_ptr, const void* host, size_t bytes);
// Copies in any case, and records a fault if one of the bytes was never written.
void emulator_download(void* host, const void* device_ptr, size_t bytes);
// How far into these bytes anything has written. 0 under ASan.
size_t emulator_reach(const void* device_ptr, size_t bytes);

// The only stream that accepts work for `device`.
void* emulator_stream(int device);

// Restarts the generator that orders blocks, warps and lanes.
void emulator_seed(uint64_t seed);

// The default is two devices of capability 90 and driver 13000. Driver 0 means none is installed.
void emulator_pose(int device_count, int driver_version, const int* compute_capabilities);

// This thread's first fault since the last call, or null. The text lasts until the next call.
const char* emulator_take_fault();

// How many launches have started to run.
int64_t emulator_launches();

// In the steps of cost.h. Under ASan, which hides loads and stores, only the launches are whole.
struct EmulatorCost {
  int64_t launches;
  int64_t chain;       // the steps of each launch's slowest block, summed: no card takes fewer
  int64_t warp_steps;  // of all warps
  int64_t busy_lanes;  // summed over those steps, so at most 32 times as many
};

// That of the launches since the last call.
EmulatorCost emulator_take_cost();

// The kernels that never ran, one name a line. Lists only those with __launch_bounds__, and only
// when built by GCC for x86-64. The text lasts until the next call.
const char* emulator_unlaunched();
}
#pragma GCC visibility pop
