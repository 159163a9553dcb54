// Facts about the loaded library, which holds both the emulator and the kernels.
#pragma once

#include <string>
#include <vector>

#include "range.h"

namespace emulator {

// Its code, constants and statics.
Range image_range();

// The calling thread's copy of its thread-local segment, which holds every __shared__ array.
Range shared_segment();

// The demangled name, or the offset in the library if that was stripped.
std::string function_name(const void* function);

// The kernel's __launch_bounds__ rounded up to whole warps, or the hardware's limit without one.
int max_block_threads(const void* kernel);

// Every kernel with __launch_bounds__.
std::vector<const void*> bounded_kernels();

}  // namespace emulator
