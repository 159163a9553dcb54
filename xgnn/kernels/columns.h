// The set of the columns of one row of a sparse product.
#pragma once

#include "team.h"

namespace xgnn::XGNN_TARGET {

// The range of the numbers `first + i`, for each bit i of the word.
struct Bits {
  uint64_t word;
  int64_t first;

  static XGNN_INLINE int32_t none() { return -1; }
  XGNN_INLINE int32_t size() const { return count_bits(word); }
  XGNN_INLINE bool empty() const { return word == 0; }

  XGNN_INLINE int32_t operator[](int32_t i) const {
    int place = 0;
    for (int half = 32; half > 0; half /= 2) {
      if (count_bits(word << (64 - place - half)) <= i) place += half;
    }
    return first + place;
  }

  XGNN_INLINE void each(auto body) const {
    for (uint64_t rest = word; rest; rest &= rest - 1) body(int32_t(first + lowest_bit(rest)));
  }

  // Adds a number to the set, and then keeps only the numbers within 64 of the smallest.
  XGNN_INLINE void keep_least(int32_t number) {
    if (empty() || number < first) {
      word = empty() || first - number >= 64 ? 0 : word << (first - number);
      first = number;
    }
    if (number - first < 64) word |= uint64_t{1} << (number - first);
  }
};

// A bit set in three levels, where a bit says that a word of the level below is in use. `drain`
// gives the columns in ascending order, and spends no time on absent ones.
class Columns {
 public:
  static int64_t bytes(int32_t count) {
    return 8 * (count / 64 + count / 4096 + count / 262144 + 3);
  }

  XGNN_INLINE Columns(char* zeroed, int32_t count)
      : low_(reinterpret_cast<uint64_t*>(zeroed)),
        middle_(low_ + count / 64 + 1),
        top_(middle_ + count / 4096 + 1),
        top_words_(count / 262144 + 1) {}

  XGNN_INLINE void insert(const auto& team, int32_t column) const {
    if (column < 0) return;
    // A team skips the upper words where it can, since its members would contend for them. A single
    // thread does not, since it would mispredict this branch.
    if (team.set_bits(low_ + (column >> 6), bit(column)) && team.size > 1) return;
    team.set_bits(middle_ + (column >> 12), bit(column >> 6));
    if (top_words_ > 1) team.set_bits(top_ + (column >> 18), bit(column >> 12));
  }

  // Calls body(bits) for each word in use, a word for each member at a time.
  template <class Body>
  XGNN_INLINE void drain(const auto& team, Body body) const {
    team.sync();
    for (int32_t start = 0; start < top_words_; start += team.size) {
      team.spread(take_top(start + team.rank), [=, *this](int32_t middle, int64_t) {
        team.spread(take(middle_, middle),
                    [=, *this](int32_t low, int64_t) { body(take(low_, low)); });
      });
    }
  }

 private:
  static XGNN_INLINE uint64_t bit(int32_t index) { return uint64_t{1} << (index & 63); }

  // Clears a word and returns its bits, or none for an index of -1.
  static XGNN_INLINE Bits take(uint64_t* words, int32_t index) {
    if (index < 0) return {0, 0};
    const Bits bits{words[index], int64_t{index} * 64};
    words[index] = 0;
    return bits;
  }

  // If there is only one top word, `insert` never writes it, and every middle word is visited.
  XGNN_INLINE Bits take_top(int32_t index) const {
    if (index >= top_words_) return {0, 0};
    return top_words_ > 1 ? take(top_, index) : Bits{~uint64_t{0} >> (64 - (top_ - middle_)), 0};
  }

  uint64_t *low_, *middle_, *top_;
  int32_t top_words_;
};

}  // namespace xgnn::XGNN_TARGET
