#pragma once

namespace emulator {

// Turns two kinds of crash into faults: host code touching device memory, and a kernel's own
// segmentation fault or division by zero. Any other goes to the handler that was there before.
void install_signal_handlers();

}  // namespace emulator
