// A *team* works through one item together: a warp under CUDA, and a single thread on the CPU.
// Every member makes the same calls:
//
//   Team::kSize, team.rank
//   team.scratch                         the team's own memory, zeroed before its first item
//   team.sync()                          makes each member's writes visible to the others
//   team.any(flag)
//   team.before(count, total)            total plus the counts of lower ranks; adds all to total
//   team.best(value, better)             the value that is better than all others
//   team.set_bits(word, bits)            returns the word as it was
//   team.add(sums, index, value)         in the order of the ranks; an index of -1 adds nothing
//
// teams(device, count, bytes, work, body) calls body(team, item) for each item. `bytes` is the size
// of team.scratch, and `work` that of the whole job, in the units of Host::tasks_for.
#pragma once

#ifdef XGNN_CUDA
#include "cuda/team.h"
#else
#include "cpu/team.h"
#endif
