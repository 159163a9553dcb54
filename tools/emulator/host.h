// The state of each host thread, and the lock over all other state.
#pragma once

#include <cuda_runtime.h>

#include <mutex>
#include <string>

namespace emulator {

struct HostThread {
  int device = 0;
  cudaError_t last_error = cudaSuccess;
  std::string fault;
  std::string returned_text;  // Backs the pointer that the control interface last returned.
};

HostThread& host_thread();

// Recursive, because a signal handler may need it while its thread holds it.
[[nodiscard]] std::unique_lock<std::recursive_mutex> lock();

// Sets what cudaGetLastError returns, for a failure that is no mistake of the caller's.
cudaError_t set_error(cudaError_t error);

// Keeps the text unless an earlier fault is still waiting to be taken.
__attribute__((format(printf, 1, 2))) void record_fault(const char* format, ...);

}  // namespace emulator
