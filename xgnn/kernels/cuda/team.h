// A team of one warp, which is a whole block. See ../team.h.
#pragma once

#include <algorithm>

#include "device.h"

namespace xgnn::XGNN_TARGET {

constexpr uint32_t kWarp = 0xffffffffu;

// The sum of `value` over lower lanes, plus `carry`, which then grows by the sum over the warp.
template <class Total>
XGNN_INLINE Total scan_warp(Total value, Total& carry) {
  Total sum = value;
  for (uint32_t distance = 1; distance < 32; distance *= 2) {
    const Total lower = __shfl_up_sync(kWarp, sum, distance);
    if (threadIdx.x >= distance) sum += lower;
  }
  const Total before = carry + sum - value;
  carry += __shfl_sync(kWarp, sum, 31);
  return before;
}

struct Team {
  static constexpr int kSize = 32;
  int rank;
  char* scratch;

  XGNN_INLINE void sync() const { __syncwarp(); }
  XGNN_INLINE bool any(bool flag) const { return __any_sync(kWarp, flag); }

  template <class Total>
  XGNN_INLINE Total before(Total count, Total& total) const {
    return scan_warp(count, total);
  }

  template <class T, class Better>
  XGNN_INLINE T best(T value, Better better) const {
    using Words = Pack<uint32_t, sizeof(T) / 4>;
    for (int distance = 1; distance < kSize; distance *= 2) {
      const Words own = bit_cast<Words>(value);
      const T other = bit_cast<T>(generate<Words::kParts>(
          [&](int k) -> uint32_t { return __shfl_xor_sync(kWarp, own.part[k], distance); }));
      if (better(other, value)) value = other;
    }
    return value;
  }

  XGNN_INLINE uint64_t set_bits(uint64_t* word, uint64_t bits) const {
    return atomicOr(reinterpret_cast<unsigned long long*>(word), bits);
  }

  // Members with the same index take turns. __match_any_sync would need sm_70.
  template <class T>
  XGNN_INLINE void add(T* sums, int32_t index, T value) const {
    int turn = index < 0 ? -1 : 0;
    for (uint32_t rest = __ballot_sync(kWarp, index >= 0); rest & (rest - 1); rest &= rest - 1) {
      const int earlier = __ffs(rest) - 1;
      turn += __shfl_sync(kWarp, index, earlier) == index && earlier < rank;
    }
    for (; any(turn >= 0); --turn) {
      if (turn == 0) sums[index] += value;
      sync();
    }
  }
};

XGNN_INLINE int count_bits(uint64_t bits) { return __popcll(bits); }
XGNN_INLINE int lowest_bit(uint64_t bits) { return __ffsll(bits) - 1; }

template <class Body>
__global__ void __launch_bounds__(Team::kSize, 1)
    teams_kernel(const Body body, int64_t count, uint64_t* memory, int64_t words) {
  uint64_t* own = memory + blockIdx.x * words;
  const Team team{static_cast<int>(threadIdx.x), reinterpret_cast<char*>(own)};
  for (int64_t i = team.rank; i < words; i += Team::kSize) own[i] = 0;
  for (int64_t item = blockIdx.x; item < count; item += gridDim.x) {
    team.sync();
    body(team, item);
  }
}

// As many teams run as the rest of the scratch memory holds. No result depends on their number.
template <class Body>
void teams(Device& device, int64_t count, int64_t bytes, int64_t /*work*/, Body body) {
  constexpr int64_t kMostTeams = 8192;  // MOST_TEAMS in xgnn/primitives/scratch.py
  const int64_t words = (bytes + 7) / 8, held = words ? device.room() / (8 * words) : kMostTeams;
  const int64_t blocks = std::min({count, kMostTeams, std::max<int64_t>(held, 1)});
  uint64_t* memory = words ? device.scratch<uint64_t>(blocks * words) : nullptr;
  device.launch(teams_kernel<Body>, blocks, Team::kSize, body, count, memory, words);
}

}  // namespace xgnn::XGNN_TARGET
