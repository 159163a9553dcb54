#include "host.h"

#include <pthread.h>

#include <cstdarg>
#include <cstdio>

namespace emulator {

// Not thread_local: that segment is the kernels' shared memory, where an overrun could reach it.
HostThread& host_thread() {
  static const pthread_key_t key = [] {
    pthread_key_t created;
    pthread_key_create(&created, [](void* state) { delete static_cast<HostThread*>(state); });
    return created;
  }();
  if (!pthread_getspecific(key)) pthread_setspecific(key, new HostThread);
  return *static_cast<HostThread*>(pthread_getspecific(key));
}

std::unique_lock<std::recursive_mutex> lock() {
  static std::recursive_mutex mutex;
  return std::unique_lock(mutex);
}

cudaError_t set_error(cudaError_t error) {
  if (error != cudaSuccess) host_thread().last_error = error;
  return error;
}

void record_fault(const char* format, ...) {
  if (!host_thread().fault.empty()) return;
  char text[2048];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(text, sizeof(text), format, arguments);
  va_end(arguments);
  host_thread().fault = text;
}

}  // namespace emulator
