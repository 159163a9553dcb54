// Checks each load and store of a kernel: bounds, device, unwritten data and races.
#pragma once

#include "range.h"

namespace emulator {

enum class Access { kRead, kReadOnlyLoad, kWrite, kAtomic };

// Once per launch, on the launching thread.
void prepare_access_checks();

// From device code, before the access. Does not return if the access is a fault.
void check_access(Range range, Access access);

// From device code, before the thread waits or exits. Unordered stores of one value, as to a flag,
// are harmless; but a store is reported before it is made, so its value is judged only here.
void check_racing_stores();

}  // namespace emulator
