// The schedulers of teams under CUDA. See ../team.h.
#pragma once

#include <algorithm>

#include "../job.h"
#include "../solo.h"
#include "block.h"
#include "device.h"

namespace xgnn::XGNN_TARGET {

// The largest item that `start` should finish: a larger one fills a warp.
constexpr int kSmallItem = 32;

XGNN_INLINE int count_bits(uint64_t bits) { return __popcll(bits); }
XGNN_INLINE int lowest_bit(uint64_t bits) { return __ffsll(bits) - 1; }

// For a word that other teams write meanwhile. A load may return any value that it has held.
XGNN_INLINE int32_t load_relaxed(const volatile int32_t* word) { return *word; }
XGNN_INLINE void store_relaxed(volatile int32_t* word, int32_t value) { *word = value; }
XGNN_INLINE void add_relaxed(int32_t* word, int32_t value) { atomicAdd(word, value); }

template <int kMost, class Body>
__global__ void __launch_bounds__(kMost, 1) teams_kernel(const Body body) {
  body(Team<kMost>::block(), blockIdx.x);
}

// Each thread starts an item. A warp then takes those of its lanes that are too small for the
// block, and the block takes the others. Only blocks have scratch memory.
template <int kMost, class Body>
__global__ void __launch_bounds__(kMost, 1)
    triage_kernel(const Body body, int64_t count, uint64_t* memory, int64_t words) {
  uint64_t* own = memory + blockIdx.x * words;
  const auto block = Team<kMost>::block(own);
  for (int64_t first = blockIdx.x; first < count; first += int64_t{gridDim.x} * block.size) {
    // Neighbouring items go to different blocks, since large ones tend to lie together.
    const auto item_of = [&](int warp, int lane) {
      return first + int64_t{gridDim.x} * (lane * block.warps() + warp);
    };
    const int64_t item = item_of(block.rank / 32, own_lane());
    const int64_t size = item < count ? body.start(item) : 0;
    const uint32_t large = __ballot_sync(kWarp, size > (NeedsScratch<Body> ? 0 : block.size / 2));
    if constexpr (!NeedsScratch<Body>) {
      for (uint32_t lanes = __ballot_sync(kWarp, size > 0) & ~large; lanes; lanes &= lanes - 1) {
        body(block.warp(), item_of(block.rank / 32, __ffs(lanes) - 1));
      }
    }
    const uint32_t large_in_warp = block.of_warps(large);
    uint32_t warps = __ballot_sync(kWarp, large_in_warp && own_lane() < block.warps());
    for (; warps; warps &= warps - 1) {
      const int warp = __ffs(warps) - 1;
      for (uint32_t lanes = __shfl_sync(kWarp, large_in_warp, warp); lanes; lanes &= lanes - 1) {
        for (int64_t i = block.rank; i < words; i += block.size) own[i] = 0;
        words = 0;  // they are zeroed once, and only if an item needs them
        block.sync();
        body(block, item_of(warp, __ffs(lanes) - 1));
      }
    }
  }
}

template <int kMost = kLargestTeam, class Body>
void teams(Device& device, const Job& job, Body body) {
  device.launch(teams_kernel<kMost, Body>, job.count, team_size(job.members, kMost), body);
}

// No more blocks run than the rest of the scratch memory serves.
template <int kMost = kLargestTeam, class Body>
void triage(Device& device, const Job& job, Body body) {
  const int size = team_size(job.members, kMost);
  int64_t blocks = std::min(job.count, job.teams), words = 0;
  uint64_t* memory = nullptr;
  if constexpr (NeedsScratch<Body>) {
    words = (body.scratch_bytes() + 7) / 8;
    if (words) blocks = std::min(blocks, std::max<int64_t>(device.room() / (8 * words), 1));
    memory = device.scratch<uint64_t>(blocks * words);
  }
  device.launch(triage_kernel<kMost, Body>, blocks, size, body, job.count, memory, words);
}

}  // namespace xgnn::XGNN_TARGET
