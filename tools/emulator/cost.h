// What the launches would cost a card, in *steps*: a load, a store or an atomic on device or shared
// memory, a collective, or a barrier. Arithmetic is free, and loads that overlap each count.
//
// The lanes of a warp move together, so a warp takes as many steps as its busiest lane. A lane
// waits at a collective for the others that it names, and a warp at a barrier for the whole block.
#pragma once

#include <emulator.h>

namespace emulator {

// From device code.
void count_step();
void count_collective(unsigned first_thread, unsigned mask);

// From the scheduler: each time that the block's threads have all reached a barrier or exited, and
// at the end of each block and each launch.
void count_phase(unsigned thread_count);
void count_block();
void count_launch();

EmulatorCost take_cost();

}  // namespace emulator
