// A team of one thread. See ../team.h.
#pragma once

#include "device.h"

namespace xgnn::XGNN_TARGET {

struct Team {
  static constexpr int kSize = 1, rank = 0;
  char* scratch;

  void sync() const {}
  bool any(bool flag) const { return flag; }

  template <class Total>
  Total before(Total count, Total& total) const {
    return std::exchange(total, total + count);
  }

  template <class T, class Better>
  T best(T value, Better) const {
    return value;
  }

  uint64_t set_bits(uint64_t* word, uint64_t bits) const {
    return std::exchange(*word, *word | bits);
  }

  template <class T>
  void add(T* sums, int32_t index, T value) const {
    if (index >= 0) sums[index] += value;
  }
};

XGNN_INLINE int count_bits(uint64_t bits) { return __builtin_popcountll(bits); }
XGNN_INLINE int lowest_bit(uint64_t bits) { return __builtin_ctzll(bits); }

template <class Body>
void teams(Device& device, int64_t count, int64_t bytes, int64_t work, Body body) {
  const int64_t tasks = lesser(device.host.tasks_for(work), count);
  const int64_t workers = lesser<int64_t>(tasks, device.host.threads());
  if (workers == 0) return;
  const int64_t stride = bytes / 128 * 128 + 128;  // no two share a cache line
  char* memory = device.scratch<char>(workers * stride);
  int64_t claimed = 0;
  device.parallel(workers, [=, next = &claimed](int64_t worker) {
    const Team team{memory + worker * stride};
    memset(team.scratch, 0, bytes);
    for (int64_t task; (task = __atomic_fetch_add(next, 1, __ATOMIC_RELAXED)) < tasks;) {
      const int64_t end = count * (task + 1) / tasks;
      for (int64_t item = count * task / tasks; item < end; ++item) body(team, item);
    }
  });
}

}  // namespace xgnn::XGNN_TARGET
