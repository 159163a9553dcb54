// Device memory: one reserved range of addresses that is unreadable while host code runs.
// Callers hold the lock.
#pragma once

#include "range.h"
#include "shadow.h"

namespace emulator {

// Whether kernels report their loads and stores. Under ASan they do not, and there is no shadow.
#ifdef EMULATOR_SANITIZE
inline constexpr bool kSeesAccesses = false;
#else
inline constexpr bool kSeesAccesses = true;
#endif

struct Allocation {
  Range range;
  int device;
  Shadow shadow;
};

// Empty until the first allocation.
Range arena();

void* allocate(int device, size_t bytes, size_t misalign);
// False unless a live allocation starts at `pointer`.
bool release(void* pointer);

// The live allocation that holds all of `range`, or null.
Allocation* find_allocation(Range range);
void mark_written(Allocation& allocation, Range range);

// Places an address relative to the nearest allocation, for a fault's text. Plain data, because
// an abandoned thread runs no destructors.
struct Location {
  char text[128];
};
Location locate(uintptr_t address);

// From the lowest live allocation to the highest.
Range live_range();
void open_memory(Range range);
void close_memory();

class OpenMemory {
 public:
  explicit OpenMemory(Range range) { open_memory(range); }
  OpenMemory(const OpenMemory&) = delete;
  ~OpenMemory() { close_memory(); }
};

}  // namespace emulator
