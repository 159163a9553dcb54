// Barriers, votes and shuffles.
//
// The rule is the strict one of cards before sm_70: every lane that a mask names must come to the
// same source line with the same mask. Later cards also let a named lane exit instead.
#include <algorithm>

#include "access.h"
#include "cost.h"
#include "scheduler.h"

namespace emulator {
namespace {

// Lanes form segments of `width`. A lane whose source lies past its segment reads itself, though
// xor may reach into an earlier one. The hardware looks at five bits of the operand.
unsigned source_lane(Collective kind, unsigned lane, unsigned operand, unsigned width) {
  const unsigned first = lane & ~(width - 1);
  const unsigned last = first + width - 1;
  operand %= warpSize;
  switch (kind) {
    case Collective::kShuffle:
      return first + (operand & (width - 1));
    case Collective::kShuffleUp:
      return lane >= first + operand ? lane - operand : lane;
    case Collective::kShuffleDown:
      return lane + operand <= last ? lane + operand : lane;
    case Collective::kShuffleXor:
      return (lane ^ operand) <= last ? lane ^ operand : lane;
    default:
      return lane;
  }
}

// A named lane may still be busy in a smaller group, which is no fault unless it stays there.
bool all_arrived(const Warp& warp, const Thread* lanes, unsigned mask) {
  if ((warp.at_collective & mask) != mask) return false;
  bool same_mask = true;
  for_each_lane(mask, [&](int lane) { same_mask &= lanes[lane].arrival.mask == mask; });
  return same_mask;
}

// Only __syncwarp orders memory; votes and shuffles do not. Each lane also inherits what the others
// were already ordered after. Times left from earlier blocks are too old to order anything.
void order_memory(Thread* lanes, unsigned mask) {
  std::array<uint64_t, warpSize> merged{};
  const uint64_t now = ++execution.now;
  for_each_lane(mask, [&](int lane) { merged[lane] = now; });
  for_each_lane(~mask, [&](int outsider) {
    for_each_lane(mask, [&](int lane) {
      merged[outsider] = std::max(merged[outsider], lanes[lane].synced[outsider]);
    });
  });
  for_each_lane(mask, [&](int lane) { lanes[lane].synced = merged; });
}

void exchange(Thread* lanes, const Thread& last) {
  const Collective kind = last.arrival.kind;
  const unsigned mask = last.arrival.mask;
  unsigned ballot = 0;
  for_each_lane(mask, [&](int lane) {
    const Thread& other = lanes[lane];
    if (other.arrival.kind != kind || other.site.line != last.site.line) {
      abandon(cudaErrorLaunchFailure,
              "divergent collective at %s:%d: lane %d arrived at another one, at %s:%d",
              last.site.file, last.site.line, lane, other.site.file, other.site.line);
    }
    ballot |= unsigned{other.arrival.value != 0} << lane;
  });
  for_each_lane(mask, [&](int lane) {
    Arrival& arrival = lanes[lane].arrival;
    arrival.result = kind == Collective::kBallot ? ballot : lanes[arrival.source].arrival.value;
  });
  if (kind == Collective::kSyncWarp) order_memory(lanes, mask);
}

}  // namespace

void sync_block(Site site) {
  count_step();
  check_racing_stores();
  execution.thread().site = site;
  execution.warps[execution.running / warpSize].at_barrier |= 1u << execution.running % warpSize;
  execution.thread().fiber->suspend();
}

uint64_t meet(Collective kind, unsigned mask, uint64_t value, unsigned operand, int width,
              Site site) {
  check_racing_stores();
  const unsigned lane = execution.running % warpSize;
  if (width < 1 || width > warpSize || (width & (width - 1))) {
    abandon(cudaErrorLaunchFailure, "shuffle at %s:%d: width %d is not a power of two up to 32",
            site.file, site.line, width);
  }
  if (!(mask >> lane & 1)) {
    abandon(cudaErrorLaunchFailure,
            "divergent collective at %s:%d: lane %u is not in its own mask 0x%08x", site.file,
            site.line, lane, mask);
  }
  const unsigned source = source_lane(kind, lane, operand, width);
  if (!(mask >> source & 1)) {
    abandon(cudaErrorLaunchFailure,
            "divergent collective at %s:%d: lane %u reads lane %u, outside mask 0x%08x", site.file,
            site.line, lane, source, mask);
  }

  Thread& thread = execution.thread();
  Thread* lanes = &thread - lane;
  Warp& warp = execution.warps[execution.running / warpSize];
  thread.site = site;
  thread.arrival = {.kind = kind, .mask = mask, .source = source, .value = value, .result = 0};
  warp.at_collective |= 1u << lane;
  if (all_arrived(warp, lanes, mask)) {
    exchange(lanes, thread);
    count_collective(execution.running - lane, mask);
    warp.at_collective &= ~mask;
    warp.ready |= mask;
  }
  thread.fiber->suspend();
  return thread.arrival.result;
}

}  // namespace emulator
