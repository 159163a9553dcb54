// On the CPU, every team is one thread. See ../team.h.
#pragma once

#include "../job.h"
#include "../solo.h"
#include "device.h"

namespace xgnn::XGNN_TARGET {

// The largest item that `start` should finish. Here, waiting for a team would gain nothing.
constexpr int kSmallItem = 0;

XGNN_INLINE int count_bits(uint64_t bits) { return __builtin_popcountll(bits); }
XGNN_INLINE int lowest_bit(uint64_t bits) { return __builtin_ctzll(bits); }

// For a word that other teams write meanwhile. A load may return any value that it has held.
XGNN_INLINE int32_t load_relaxed(const int32_t* word) {
  return __atomic_load_n(word, __ATOMIC_RELAXED);
}
XGNN_INLINE void store_relaxed(int32_t* word, int32_t value) {
  __atomic_store_n(word, value, __ATOMIC_RELAXED);
}
XGNN_INLINE void add_relaxed(int32_t* word, int32_t value) {
  __atomic_fetch_add(word, value, __ATOMIC_RELAXED);
}

template <int kMost = kLargestTeam, class Body>
void teams(Device& device, const Job& job, Body body) {
  if (job.count == 0) return;
  device.each(job.count, [=](int64_t item) { body(Solo{}, item); }, job.work / job.count);
}

template <int kMost = kLargestTeam, class Body>
void triage(Device& device, const Job& job, Body body) {
  const int64_t count = job.count, tasks = lesser(device.host.tasks_for(job.work), count);
  const int64_t workers = lesser<int64_t>(tasks, device.host.threads());
  if (workers == 0) return;
  // A task may run long, since the job's work is only a guess. Checking for an interruption costs
  // more than a light item, so light items check once in 64.
  const int64_t asks_at = job.work / count > (1 << 16) ? 0 : 63;
  int64_t bytes = 0, claimed = 0, unfinished = tasks;
  if constexpr (NeedsScratch<Body>) bytes = body.scratch_bytes();
  const int64_t stride = bytes / 128 * 128 + 128;  // no two share a cache line
  char* memory = device.scratch<char>(workers * stride);
  device.parallel(
      workers, [=, next = &claimed, left = &unfinished, host = &device.host](int64_t worker) {
        const Solo team{memory + worker * stride};
        memset(team.scratch, 0, bytes);
        for (int64_t task; (task = __atomic_fetch_add(next, 1, __ATOMIC_RELAXED)) < tasks;) {
          const int64_t end = count * (task + 1) / tasks;
          for (int64_t item = count * task / tasks; item < end; ++item) {
            if ((item & asks_at) == asks_at && host->interrupted()) return;
            if (body.start(item) > 0) body(team, item);
          }
          __atomic_fetch_sub(left, 1, __ATOMIC_RELAXED);
        }
        host->watch(left);
      });
}

}  // namespace xgnn::XGNN_TARGET
