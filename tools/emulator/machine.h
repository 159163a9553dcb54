// The machine that the emulator poses as. Callers hold the lock.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <set>
#include <vector>

namespace emulator {

struct Machine {
  int driver_version = 13000;
  std::vector<int> capabilities = {90, 90};
  int64_t launches = 0;
  std::set<const void*> launched_kernels;

  bool has_device(int device) const {
    return device >= 0 && device < static_cast<int>(capabilities.size());
  }
};

inline Machine machine;

// Opaque, and distinct from CUDA's three default streams, which are 0, 1 and 2.
inline cudaStream_t stream_of(int device) {
  return reinterpret_cast<cudaStream_t>(uintptr_t{0x5700} + 0x10 * device);
}

}  // namespace emulator
