// One query's best points so far, which a single thread keeps.
#pragma once

#include "target.h"

namespace xgnn::XGNN_TARGET {

template <class T>
struct Rank {
  T distance;
  int32_t id;

  XGNN_INLINE bool operator<(const Rank& other) const {
    return distance < other.distance || (distance == other.distance && id < other.id);
  }
};

// Field by field: nvcc chooses between whole structs by address, which puts them in local memory.
template <class T>
XGNN_INLINE Rank<T> chosen(bool first, Rank<T> a, Rank<T> b) {
  return {first ? a.distance : b.distance, first ? a.id : b.id};
}

// A short list is kept in order. That takes quadratic time, so a long one is a heap, worst on top.
template <class T>
struct Ranking {
  static constexpr int kLongestSorted = 64;

  T* distances;
  int32_t* ids;
  int32_t wanted;
  Rank<T> worst;  // only a point that ranks before this may be taken
  int32_t found = 0;

  XGNN_INLINE void take(Rank<T> rank) {
    const bool was_full = found == wanted;
    found += !was_full;
    if (wanted <= kLongestSorted) {
      int32_t place = found - 1;
      for (; place > 0 && rank < at(place - 1); --place) put(place, at(place - 1));
      put(place, rank);
      if (found == wanted) worst = at(wanted - 1);
      return;
    }
    if (was_full) {
      sink(0, rank, found);
    } else {
      put(found - 1, rank);
      if (found < wanted) return;
      make_heap();
    }
    worst = at(0);
  }

  // Leaves the ids in order, and then -1 for each that was not found.
  XGNN_INLINE void finish() const {
    if (wanted > kLongestSorted) {
      if (found < wanted) make_heap();
      for (int32_t last = found - 1; last > 0; --last) {
        const Rank<T> top = at(0);
        sink(0, at(last), last);
        put(last, top);
      }
    }
    for (int32_t place = found; place < wanted; ++place) ids[place] = -1;
  }

  XGNN_INLINE Rank<T> at(int64_t place) const { return {distances[place], ids[place]}; }

  XGNN_INLINE void put(int64_t place, Rank<T> rank) const {
    distances[place] = rank.distance, ids[place] = rank.id;
  }

  // Puts `rank` at or below the empty `place`, in a heap of `size`.
  XGNN_INLINE void sink(int64_t place, Rank<T> rank, int32_t size) const {
    for (int64_t child; (child = 2 * place + 1) < size; place = child) {
      if (child + 1 < size) child += at(child) < at(child + 1);
      if (at(child) < rank) break;
      put(place, at(child));
    }
    put(place, rank);
  }

  XGNN_INLINE void make_heap() const {
    for (int32_t place = found / 2; place-- > 0;) sink(place, at(place), found);
  }
};

}  // namespace xgnn::XGNN_TARGET
