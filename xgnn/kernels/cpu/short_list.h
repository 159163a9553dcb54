// A list that a CPU fills and sorts on its stack, with hardly a branch that depends on the values.
#pragma once

#include "../ranking.h"
#include "../together.h"

namespace xgnn::XGNN_TARGET {

template <class T>
struct ShortList {
  static constexpr int kLongest = 512;  // sorting takes quadratic time
  static constexpr int kLanes = kLength<Together<T>>, kRoom = kLongest + 64;

  T distances[kRoom];
  Integer<T> ids[kRoom];
  int32_t found = 0;

  // Adds rank_of(i) for each bit i that is set. It may also call rank_of(31) and drop the result.
  XGNN_INLINE void take_all(uint32_t bits, auto rank_of) {
    if (found > kLongest) return;
    do {
#pragma GCC unroll 4
      for (int turn = 0; turn < 4; ++turn) {
        const Rank<T> rank = rank_of(__builtin_ctz(bits | 1u << 31));
        distances[found] = rank.distance, ids[found] = rank.id;
        found += bits != 0;
        bits &= bits - 1;
      }
    } while (bits);
  }

  // Calls body(place, rank) for each member, where `place` is its position in sorted order.
  XGNN_INLINE void each(bool may_tie, auto body) {
    memset(distances + found, 0, 2 * sizeof(Keys)), memset(ids + found, 0, 2 * sizeof(Ids));
    Integer<T> places[kRoom];
    for (int32_t first = 0; first < found; first += 2 * kLanes) {
      Counted low = counted(first), high = counted(first + kLanes);
      for (int32_t other = 0; !may_tie && other < found; ++other) {
        const Keys key = broadcast<Keys>(distances[other]);
        low.before -= key < low.keys, high.before -= key < high.keys;
      }
      for (int32_t other = 0; may_tie && other < found; ++other) {
        const Keys key = broadcast<Keys>(distances[other]);
        const Ids id = broadcast<Ids>(ids[other]);
        low.meet(key, id), high.meet(key, id);
      }
      low.store(places + first), high.store(places + first + kLanes);
    }
    for (int32_t i = 0; i < found; ++i) {
      body(places[i], Rank<T>{distances[i], static_cast<int32_t>(ids[i])});
    }
  }

 private:
  using Keys = Together<T>;
  using Ids = Together<Integer<T>>;

  // A vector of the list's members, with how many rank before each.
  struct Counted {
    Keys keys;
    Ids ids, before;

    XGNN_INLINE void meet(Keys key, Ids id) {
      before -= (key < keys) | ((key == keys) & (id < ids));
    }
    XGNN_INLINE void store(Integer<T>* places) const {
      const Ids counts = before;
      memcpy(places, &counts, sizeof counts);
    }
  };

  XGNN_INLINE Counted counted(int32_t first) const {
    return {together(distances + first), together(ids + first), Ids{}};
  }
};

}  // namespace xgnn::XGNN_TARGET
