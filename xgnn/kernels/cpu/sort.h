// A stable counting sort on the CPU, in one pass over whole keys.
#pragma once

#include "../grouping.h"

namespace xgnn::XGNN_TARGET {

constexpr int kFewBuckets = 256;  // a cache line for each fits in the first-level cache

// A key's place in the order, in which -1 comes last.
XGNN_INLINE uint32_t bucket_of(int32_t key, int32_t num_rows) {
  return lesser<uint32_t>(key, num_rows);
}

// Keys that come sorted need only their boundaries found.
inline void find_boundaries(Device& device, const int32_t* keys, int32_t count, int32_t num_rows,
                            int32_t* rowptr, int32_t* perm) {
  auto bucket = [=](int64_t i) -> int64_t {
    return i < 0 ? int64_t{-1} : i < count ? bucket_of(keys[i], num_rows) : num_rows;
  };
  auto find_in_run = [=](int64_t run) {
    const int32_t begin = run * Device::kRun, end = lesser(begin + Device::kRun, count + 1);
    for (int32_t i = begin; i < lesser(end, count); ++i) perm[i] = i;
    if (bucket(begin - 1) == bucket(end - 1)) return;
    for (int64_t i = begin, row = bucket(begin - 1) + 1; i < end; ++i) {
      for (const int64_t last = bucket(i); row <= last; ++row) rowptr[row] = i;
    }
  };
  device.each(count / Device::kRun + 1, find_in_run, 16 * Device::kRun);
}

// Fills `perm` with the positions of `keys`, ordered by key with -1 last, and `rowptr` with where
// each key starts. Every key is in [-1, num_rows).
inline void sort_keys(Device& device, const int32_t* keys, int32_t count, int32_t num_rows,
                      int32_t* rowptr, int32_t* perm) {
  auto bucket = [=](int64_t i) { return bucket_of(keys[i], num_rows); };

  // Each part of the keys has its own counters, which together take no more memory than the keys.
  // A gap keeps two threads' counters from sharing a cache line, or a pair that is fetched as one.
  const int64_t buckets = int64_t{num_rows} + 1, stride = buckets + 64;
  const int64_t parts = lesser(lesser<int64_t>(device.host.threads(), count / buckets + 1),
                               device.host.tasks_for(int64_t{count} * 16));
  int32_t* counters = device.scratch<int32_t>(parts * stride);
  device.parallel(parts, [=](int64_t part) {
    int32_t* own = counters + part * stride;
    memset(own, 0, buckets * sizeof(int32_t));
    const int64_t end = count * (part + 1) / parts;
    for (int64_t i = count * part / parts; i < end; ++i) ++own[bucket(i)];
  });
  int32_t position = 0;
  for (int64_t row = 0; row < buckets; ++row) {
    rowptr[row] = position;
    for (int64_t part = 0; part < parts; ++part) {
      const int32_t size = counters[part * stride + row];
      counters[part * stride + row] = position;
      position += size;
    }
  }
  device.parallel(parts, [=](int64_t part) {
    int32_t* next = counters + part * stride;
    const int64_t end = count * (part + 1) / parts;
    int64_t i = count * part / parts;
    // With many buckets, prefetch in two stages: first the counter, then the place that it points
    // to.
    for (; buckets > kFewBuckets && i + 32 < end; ++i) {
      __builtin_prefetch(next + bucket(i + 32), 1);
      __builtin_prefetch(perm + next[bucket(i + 16)], 1);
      perm[next[bucket(i)]++] = i;
    }
    // With few buckets, prefetch each bucket's next cache line.
    for (; i < end; ++i) {
      const int32_t place = next[bucket(i)]++;
      __builtin_prefetch(perm + lesser(place + 16, count), 1);
      perm[place] = i;
    }
  });
}

// Fills `index`, and returns whether it is in order already.
template <class Index>
bool narrow_rows(Device& device, const Side<Index>& side, int32_t count) {
  int unsorted = 0;
  auto narrow_run = [=, alarm = device.alarm(), descent = Alarm{&unsorted}](int64_t run) {
    const int64_t begin = run * Device::kRun, end = lesser<int64_t>(begin + Device::kRun, count);
    int32_t lowest = 0;
    for (int64_t id = begin; id < end; ++id) {
      side.index[id] = side.row_of(id);
      lowest = lesser(lowest, side.index[id]);
    }
    if (lowest == kBadIndex) alarm.raise();
    if (__atomic_load_n(descent.raised, __ATOMIC_RELAXED)) return;
    const auto* keys = reinterpret_cast<const uint32_t*>(side.index);  // unsigned, -1 comes last
    uint32_t descents = begin > 0 && keys[begin] < static_cast<uint32_t>(side.row_of(begin - 1));
    for (int64_t id = begin + 1; id < end; ++id) descents |= keys[id] < keys[id - 1];
    if (descents) descent.raise();
  };
  device.each((count + Device::kRun - 1) / Device::kRun, narrow_run, 16 * Device::kRun);
  return !unsorted;
}

template <class Index>
void sort_edges(Device& device, const Sides<Index>& sides) {
  if (sides.has_spoiled_origin()) reject_spoiled();
  for (int i = 0; i < sides.count; ++i) {
    const Side<Index> side = sides.side[i];
    const bool sorted = narrow_rows(device, side, sides.num_edges);
    if (device.alarmed()) return;
    (sorted ? find_boundaries : sort_keys)(device, side.index, sides.num_edges, side.num_rows,
                                           side.rowptr, side.perm);
    if (!side.col) continue;
    device.each(sides.num_edges, [=, real = side.rowptr[side.num_rows]](int64_t position) {
      side.col[position] = position < real ? side.other[side.perm[position]] : kPadding;
    });
  }
}

}  // namespace xgnn::XGNN_TARGET
