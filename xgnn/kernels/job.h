// What a kernel tells the schedulers of team.h.
#pragma once

#include "target.h"

namespace xgnn::XGNN_TARGET {

constexpr int kLargestTeam = 1024;

struct Job {
  int64_t count;      // the number of items
  int64_t work;       // the cost of all items, in the units of Host::tasks_for
  int64_t members;    // how many threads a large item should get under CUDA
  int64_t teams = 0;  // the most blocks that should run at once, under `triage`
};

// A block's threads are a power of two, from a warp up to `most`.
inline int team_size(int64_t members, int most = kLargestTeam) {
  int size = 32;
  while (size < members && size < most) size *= 2;
  return size;
}

template <class Body>
concept NeedsScratch = requires(const Body& body) { body.scratch_bytes(); };

}  // namespace xgnn::XGNN_TARGET
