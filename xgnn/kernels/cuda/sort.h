// A stable counting sort on the device, one byte of the key at a time, lowest first. A block is one
// warp and owns a tile of neighbouring keys, which it walks in order; that keeps the sort stable.
#pragma once

#include "team.h"

namespace xgnn::XGNN_TARGET {

constexpr int kDigits = 256;
constexpr int kSortTile = 1024;  // SORT_TILE in xgnn/primitives/scratch.py

struct SortPass {
  const int32_t *keys, *ids;  // no ids in the first pass, where they are the positions
  int32_t *sorted_keys, *sorted_ids;
  int32_t* counts;  // [digit, tile]; after the scan, how many of the digit lie in earlier tiles
  int32_t* totals;  // [digit]
  int32_t count, num_rows, tiles, shift;

  XGNN_INLINE int32_t key(int32_t i) const { return lesser<uint32_t>(keys[i], num_rows); }
  XGNN_INLINE int32_t digit(int32_t i) const { return key(i) >> shift & (kDigits - 1); }
  XGNN_INLINE int32_t& counter(int32_t digit, int32_t tile) const {
    return counts[int64_t{digit} * tiles + tile];
  }
};

static __global__ void __launch_bounds__(32) count_digits(const SortPass pass) {
  __shared__ int32_t counts[kDigits];
  for (int digit = threadIdx.x; digit < kDigits; digit += 32) counts[digit] = 0;
  __syncwarp();
  const int32_t begin = blockIdx.x * kSortTile, end = lesser(begin + kSortTile, pass.count);
  for (int32_t i = begin + threadIdx.x; i < end; i += 32) atomicAdd(&counts[pass.digit(i)], 1);
  __syncwarp();
  for (int digit = threadIdx.x; digit < kDigits; digit += 32) {
    pass.counter(digit, blockIdx.x) = counts[digit];
  }
}

// One block for each digit.
static __global__ void __launch_bounds__(32) scan_tiles(const SortPass pass) {
  int32_t total = 0;
  for (int32_t start = 0; start < pass.tiles; start += 32) {
    const int32_t tile = start + threadIdx.x;
    const bool live = tile < pass.tiles;
    const int32_t before = scan_warp(live ? pass.counter(blockIdx.x, tile) : 0, total);
    if (live) pass.counter(blockIdx.x, tile) = before;
  }
  if (threadIdx.x == 0) pass.totals[blockIdx.x] = total;
}

static __global__ void __launch_bounds__(32) place_keys(const SortPass pass, int32_t digits) {
  __shared__ int32_t next[kDigits];
  int32_t smaller = 0;
  for (int start = 0; start < digits; start += 32) {
    const int digit = start + threadIdx.x;
    const int32_t before = scan_warp(digit < digits ? pass.totals[digit] : 0, smaller);
    if (digit < digits) next[digit] = before + pass.counter(digit, blockIdx.x);
  }
  __syncwarp();
  const int32_t begin = blockIdx.x * kSortTile, end = lesser(begin + kSortTile, pass.count);
  for (int32_t start = begin; start < end; start += 32) {
    const int32_t i = start + threadIdx.x;
    const bool live = i < end;
    const int32_t digit = live ? pass.digit(i) : 0;
    // The lanes that hold the same digit. __match_any_sync would need sm_70.
    uint32_t peers = __ballot_sync(kWarp, live);
    for (int bit = 1; bit < digits; bit *= 2) {
      const uint32_t ones = __ballot_sync(kWarp, digit & bit);
      peers &= digit & bit ? ones : ~ones;
    }
    const int32_t rank = __popc(peers & ((1u << threadIdx.x) - 1));
    if (live) {
      const int32_t place = next[digit] + rank;
      pass.sorted_keys[place] = pass.key(i);
      pass.sorted_ids[place] = pass.ids ? pass.ids[i] : i;
    }
    __syncwarp();
    if (live && rank == 0) next[digit] += __popc(peers);
    __syncwarp();
  }
}

struct FindOffsets {
  const int32_t* sorted_keys;
  int32_t* rowptr;
  int32_t count;

  // How many keys are smaller than the row.
  XGNN_INLINE void operator()(int64_t row) const {
    const bool none = count == 0 || sorted_keys[0] >= row;
    rowptr[row] = none ? 0 : row_holding(sorted_keys, count, row - 1) + 1;
  }
};

// Fills `perm` with the positions of `keys`, ordered by key with -1 last, and `rowptr` with where
// each key starts. Every key is in [-1, num_rows).
inline void sort_keys(Device& device, const int32_t* keys, int32_t count, int32_t num_rows,
                      int32_t* rowptr, int32_t* perm) {
  int passes = 1;
  while (int64_t{num_rows} >> 8 * passes) ++passes;
  const int32_t tiles = Device::blocks(count, kSortTile);
  // The passes alternate between two buffers, such that the last one writes `perm`.
  int32_t* key_buffers[] = {device.scratch<int32_t>(count), device.scratch<int32_t>(count)};
  int32_t* id_buffers[] = {perm, device.scratch<int32_t>(count)};
  int32_t* counts = device.scratch<int32_t>(int64_t{kDigits} * tiles);
  int32_t* totals = device.scratch<int32_t>(kDigits);
  const int32_t* ids = nullptr;
  for (int index = 0; index < passes && count > 0; ++index) {
    const int side = (passes - 1 - index) % 2, shift = 8 * index;
    const SortPass pass{
        keys,  ids,  key_buffers[side], id_buffers[side], counts, totals, count, num_rows,
        tiles, shift};
    const int32_t digits = index + 1 < passes ? kDigits : (num_rows >> shift) + 1;
    device.launch(count_digits, tiles, 32, pass);
    device.launch(scan_tiles, digits, 32, pass);
    device.launch(place_keys, tiles, 32, pass, digits);
    keys = pass.sorted_keys;
    ids = pass.sorted_ids;
  }
  device.each(int64_t{num_rows} + 1, FindOffsets{keys, rowptr, count});
}

}  // namespace xgnn::XGNN_TARGET
