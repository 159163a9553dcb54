// The CPU's schedule for a scatter into a few segments, by an index that is not sorted.
#pragma once

#include <algorithm>

#include "../rows.h"

namespace xgnn::XGNN_TARGET {

constexpr int kFewRows = 64;  // the states of this many rows fit the first-level cache

// Whether the rows are *mingled*: few and long, with their edges interleaved in the caller's order.
template <int kChunk>
bool are_mingled(const Rows& rows, int threads) {
  if (!rows.perm || rows.num_rows > lesser(kFewRows, rows.num_edges / kChunk / 2 / threads)) {
    return false;
  }
  int64_t spans = 0;
  for (int32_t row = 0; row < rows.num_rows; ++row) {
    const int32_t begin = rows.offset(row), end = rows.offset(row + 1);
    if (begin < end) spans += rows.perm[end - 1] - rows.perm[begin];
  }
  return spans > 2 * int64_t{rows.num_edges};
}

// Computes the later chunks of mingled rows in the caller's order, which reads memory in
// sequence. A row's edges still come in their own order, so the bits are the same. A task takes a
// range of ids, with a chunk open for each row, and owns the chunks that start in its range.
template <int kChunk, class Lanes, class Device, class Program, class State>
void stream_chunks(Device& device, const Rows& rows, const Program& program, State* partials) {
  struct Open {
    State state;
    int32_t left, end;  // the number of edges still to add, and the position after the last
    bool owned;
  };
  const int64_t tasks =
      device.host.long_tasks_for(rows.num_edges * (program.features.total + Device::kOverhead));
  device.parallel(tasks, [=](int64_t task) {
    const Lanes lanes(program.features, 0, 0);
    Open chunks[kFewRows];
    auto open = [&](int32_t row, int32_t position) {
      const int32_t before = position - rows.offset(row), left = kChunk - before % kChunk;
      const bool owned = before > 0 && left == kChunk && position < rows.offset(row + 1);
      chunks[row] = {program.start(lanes), left, lesser(position, rows.num_edges) + left, owned};
    };
    auto close = [&](const Open& chunk) {
      if (chunk.owned) partials[chunk.end / kChunk - 1] = chunk.state;
    };
    const int32_t low = rows.num_edges * task / tasks, high = rows.num_edges * (task + 1) / tasks;
    for (int32_t row = 0; row < rows.num_rows; ++row) {
      const int32_t* later =
          std::lower_bound(rows.perm + rows.offset(row), rows.perm + rows.offset(row + 1), low);
      open(row, later - rows.perm);
    }
    for (int64_t id = low; id < high; ++id) {
      const int32_t row = rows.index[id];
      program.prefetch(lanes, {0, 0, id + Lanes::kAhead});
      if (!within(row, rows.num_rows)) {
        if (row != -1) rows.alarm.raise();
        continue;
      }
      Open& chunk = chunks[row];
      program.add(lanes, chunk.state, program.fetch(lanes, {row, 0, id}));
      if (__builtin_expect(--chunk.left == 0, 0)) close(chunk), open(row, chunk.end);
    }
    // A chunk that reaches past the range is finished by its row.
    for (int32_t row = 0; row < rows.num_rows; ++row) {
      Open chunk = chunks[row];
      if (!chunk.owned || chunk.left == kChunk) continue;
      const int32_t end = lesser(chunk.end, rows.offset(row + 1));
      add_edges(program, lanes, rows, row, chunk.end - chunk.left, end, chunk.state);
      close(chunk);
    }
  });
}

}  // namespace xgnn::XGNN_TARGET
