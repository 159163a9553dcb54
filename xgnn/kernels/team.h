// A *team* works through one item together: a block or one of its warps under CUDA, and a single
// thread, `Solo`, on the CPU. No result depends on its size. Every member makes the same calls:
//
//   team.rank, team.size
//   team.scratch                       the team's own memory, zeroed before its first item
//   team.sync()                        makes each member's writes visible to the others
//   team.agreed(value)                 the first member's value, given to all members
//   team.before(count, total)          total plus the counts of lower ranks; adds all to total
//   team.sum(count)
//   team.best(value, better)           the value that is better than all others
//   team.warp()                        a smaller team, for what is cheaper to repeat than to share
//   team.divide(count, body)           body(part, i) for each i, where smaller teams run at once
//   team.spread(range, body)           body(value, i) for the values of all members' ranges, in
//                                      order and one for each member at a time; returns how many
//   team.add(sums, index, value)       in the order of the ranks; an index of -1 adds nothing
//   team.set_bits(word, bits)          returns the word as it was; members may call it singly
//
// A range has size(), operator[] and each(body). A member that `spread` leaves without a value gets
// the range's none(). `spread` and `add` are for whole blocks only.
//
// There are two schedulers, whose template argument is the most members that a team may have:
//
//   teams(device, job, body)           calls body(team, item) for each item
//   triage(device, job, body)          is for items whose sizes differ, and only the device knows
//
// Under `triage`, one thread first calls body.start(item). That either finishes the item and
// returns 0, or returns its size, and a team to suit that size then calls body(team, item). If the
// body has scratch_bytes(), each team has that much memory.
#pragma once

#ifdef XGNN_CUDA
#include "cuda/team.h"
#else
#include "cpu/team.h"
#endif
