#include "cost.h"

#include <algorithm>
#include <utility>

#include "scheduler.h"

namespace emulator {
namespace {

EmulatorCost total;
int64_t clocks[Fiber::kMaxCount];  // Each thread's steps and waits since the last barrier.
int64_t this_block, longest_block;

}  // namespace

void count_step() {
  ++total.busy_lanes;
  ++clocks[execution.running];
}

void count_collective(unsigned first_thread, unsigned mask) {
  int64_t* lanes = clocks + first_thread;
  int64_t latest = 0;
  for_each_lane(mask, [&](int lane) { latest = std::max(latest, lanes[lane]); });
  for_each_lane(mask, [&](int lane) { lanes[lane] = latest + 1; });
  total.busy_lanes += std::popcount(mask);
}

void count_phase(unsigned thread_count) {
  int64_t longest_warp = 0;
  for (int64_t* lanes = clocks; lanes < clocks + thread_count; lanes += warpSize) {
    const int64_t steps = *std::max_element(lanes, lanes + warpSize);
    std::fill_n(lanes, warpSize, 0);
    total.warp_steps += steps;
    longest_warp = std::max(longest_warp, steps);
  }
  this_block += longest_warp;
}

void count_block() { longest_block = std::max(longest_block, std::exchange(this_block, 0)); }

void count_launch() {
  ++total.launches;
  total.chain += std::exchange(longest_block, 0);
}

EmulatorCost take_cost() { return std::exchange(total, {}); }

}  // namespace emulator
