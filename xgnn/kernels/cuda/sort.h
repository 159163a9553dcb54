// A stable radix sort of the edges by row, one digit of at most 8 bits at a time, lowest first.
//
// A block owns a run of neighbouring edges. In each pass it counts their digits; then, knowing
// every block's counts, it moves them a tile at a time. Blocks, tiles, warps and lanes all take
// their places in order, which keeps the sort stable. No block waits for another, and the only
// atomics are counts, so no result depends on the schedule.
//
// Padded edges sort after the last row, and bad ones after those. So the last key tells whether any
// index was bad, and no flag has to be cleared beforehand.
#pragma once

#include <algorithm>
#include <bit>

#include "../grouping.h"
#include "block.h"

namespace xgnn::XGNN_TARGET {

constexpr int kSortThreads = 512;
constexpr int kKeysEach = 8;  // keys for each thread, which loads them all at once
// These three are in xgnn/core/primitives/scratch.py too.
constexpr int kSortTile = kSortThreads * kKeysEach;
constexpr int kDigitBits = 8;
constexpr int kMostSortBlocks = 256;  // few, since each block adds up the counts of all
// Up to this many edges, one block in one launch is faster than a launch for each step.
constexpr int kFewEdges = 2 * kSortTile;

struct Keyed {
  int32_t *keys, *ids;
};

// The sort of one side. Its passes alternate between `spare` and `sorted`, and end in `sorted`.
struct Sort {
  int32_t* index;
  Keyed sorted, spare;
  int32_t* counts;  // [block, digit]
  int32_t num_rows, num_edges;
  int32_t edges_each;  // for a block
  int passes, bits;

  XGNN_INLINE int digits() const { return 1 << bits; }
  XGNN_INLINE int32_t begin() const { return blockIdx.x * edges_each; }
  XGNN_INLINE int32_t end() const { return lesser(begin() + edges_each, num_edges); }
  XGNN_INLINE int32_t key_of(int32_t row) const { return row < 0 ? num_rows - 1 - row : row; }
  XGNN_INLINE int digit_of(int32_t key, int pass) const {
    return key >> pass * bits & (digits() - 1);
  }

  XGNN_INLINE Keyed after(int pass) const { return (passes - pass) % 2 ? sorted : spare; }
  // Before the first pass, an edge's id is its position.
  XGNN_INLINE Keyed before(int pass) const {
    return pass ? after(pass - 1) : Keyed{index, nullptr};
  }
};

// The second axis of a grid chooses the side.
template <class Index>
struct Sorts {
  Sides<Index> sides;
  Sort sort[2];
};

// Indexing a kernel's argument by a variable could copy it to local memory.
template <class T>
XGNN_INLINE T either(bool second, const T (&pair)[2]) {
  return second ? pair[1] : pair[0];
}

// load(first), load(first + step) and so on. Past the end it repeats the last, which needs no
// branch.
template <class Load>
XGNN_INLINE auto load_each(int32_t first, int32_t step, int32_t end, Load load) {
  return generate<kKeysEach>([&](int k) { return load(lesser(first + k * step, end - 1)); });
}

// The sum of `value` over the block's lower threads.
XGNN_INLINE int32_t sum_of_lower_threads(int32_t value) {
  int32_t total = 0;
  return Team<kSortThreads>::block().before(value, total);
}

// Counts the digits of the block's edges. The first pass also checks and narrows the indices.
template <class Index>
XGNN_INLINE void count_digits(const Side<Index>& side, const Sort& sort, int pass) {
  __shared__ int32_t counts[1 << kDigitBits];
  const int32_t thread = threadIdx.x, step = blockDim.x, end = sort.end();
  const int32_t* keys = sort.before(pass).keys;
  if (thread < sort.digits()) counts[thread] = 0;
  __syncthreads();
  for (int32_t first = sort.begin() + thread; first < end; first += kKeysEach * step) {
    const auto rows = pass ? load_each(first, step, end, [&](int32_t i) { return keys[i]; })
                           : load_each(first, step, end, [&](int32_t i) { return side.row_of(i); });
#pragma unroll
    for (int k = 0; k < kKeysEach; ++k) {
      if (first + k * step >= end) break;
      if (pass == 0) sort.index[first + k * step] = rows.part[k];
      atomicAdd(&counts[sort.digit_of(sort.key_of(rows.part[k]), pass)], 1);
    }
  }
  __syncthreads();
  if (thread < sort.digits()) sort.counts[blockIdx.x * sort.digits() + thread] = counts[thread];
}

// In thread d, where the block's first edge with digit d goes: after all edges with smaller digits,
// and after those with digit d in earlier blocks.
XGNN_INLINE int32_t first_place(const Sort& sort) {
  __shared__ int32_t in_all[1 << kDigitBits], in_earlier[1 << kDigitBits];
  const int32_t thread = threadIdx.x, step = blockDim.x, end = gridDim.x * sort.digits();
  const int32_t own = blockIdx.x * sort.digits();
  if (thread < sort.digits()) in_all[thread] = in_earlier[thread] = 0;
  // The step is a multiple of the number of digits, so a thread meets only one of them.
  int32_t all = 0, earlier = 0;
  for (int32_t first = thread; first < end; first += kKeysEach * step) {
    const auto counts = load_each(first, step, end, [&](int32_t i) { return sort.counts[i]; });
#pragma unroll
    for (int k = 0; k < kKeysEach; ++k) {
      if (first + k * step < end) all += counts.part[k];
      if (first + k * step < own) earlier += counts.part[k];
    }
  }
  __syncthreads();
  atomicAdd(&in_all[thread & (sort.digits() - 1)], all);
  atomicAdd(&in_earlier[thread & (sort.digits() - 1)], earlier);
  __syncthreads();
  const bool has_digit = thread < sort.digits();
  return sum_of_lower_threads(has_digit ? in_all[thread] : 0) +
         (has_digit ? in_earlier[thread] : 0);
}

// Adds the live lanes' digits to the warp's `counts`, and says how many equal digits came before.
XGNN_INLINE int32_t rank_in_warp(uint16_t* counts, int digit, int digits, bool live) {
  uint32_t peers = __ballot_sync(~0u, live);  // __match_any_sync would need sm_70
  for (int bit = 1; bit < digits; bit *= 2) {
    const uint32_t ones = __ballot_sync(~0u, digit & bit);
    peers &= digit & bit ? ones : ~ones;
  }
  const int32_t earlier = counts[digit], lower = __popc(peers & ((1u << threadIdx.x % 32) - 1));
  __syncwarp();
  if (live && lower == 0) counts[digit] = earlier + __popc(peers);
  __syncwarp();
  return earlier + lower;
}

// Moves the block's edges to their places. Each tile is sorted in shared memory first, so that
// neighbouring lanes write to neighbouring addresses.
XGNN_INLINE void move_edges(const Sort& sort, int pass) {
  // For each warp and digit: first a count, and then where the warp's edges start in the tile.
  __shared__ uint16_t starts[kSortThreads / 32][1 << kDigitBits];
  __shared__ int32_t shifts[1 << kDigitBits];  // from a place in the tile to one in the result
  __shared__ int32_t tile_keys[kSortTile], tile_ids[kSortTile];
  const int32_t thread = threadIdx.x, lane = thread % 32, warp = thread / 32;
  const int32_t threads = blockDim.x, digits = sort.digits(), end = sort.end();
  const Keyed from = sort.before(pass), to = sort.after(pass);
  int32_t next = first_place(sort);

  for (int32_t tile = sort.begin(); tile < end; tile += kKeysEach * threads) {
    const int32_t first = tile + warp * 32 * kKeysEach + lane;
    const auto keys =
        load_each(first, 32, end, [&](int32_t i) { return sort.key_of(from.keys[i]); });
    const auto ids = load_each(first, 32, end, [&](int32_t i) { return pass ? from.ids[i] : i; });
    for (int digit = lane; digit < digits; digit += 32) starts[warp][digit] = 0;
    __syncwarp();
    const auto ranks = generate<kKeysEach>([&](int k) {
      if (first - lane + 32 * k >= end) return 0;
      const int digit = sort.digit_of(keys.part[k], pass);
      return rank_in_warp(starts[warp], digit, digits, first + 32 * k < end);
    });
    __syncthreads();

    const int32_t warps = thread < digits ? threads / 32 : 0;
    int32_t size = 0;
    for (int32_t w = 0; w < warps; ++w) size += starts[w][thread];
    int32_t start = sum_of_lower_threads(size);
    if (thread < digits) shifts[thread] = next - start;
    next += size;
    for (int32_t w = 0; w < warps; ++w) {
      const int32_t count = starts[w][thread];
      starts[w][thread] = start;
      start += count;
    }
    __syncthreads();

#pragma unroll
    for (int k = 0; k < kKeysEach; ++k) {
      if (first + 32 * k >= end) break;
      const int32_t place = starts[warp][sort.digit_of(keys.part[k], pass)] + ranks.part[k];
      tile_keys[place] = keys.part[k];
      tile_ids[place] = ids.part[k];
    }
    __syncthreads();

    const int32_t filled = lesser(kKeysEach * threads, end - tile);
    for (int32_t place = thread; place < filled; place += threads) {
      const int32_t key = tile_keys[place], target = place + shifts[sort.digit_of(key, pass)];
      to.keys[target] = key;
      to.ids[target] = tile_ids[place];
    }
  }
}

template <class Index>
__global__ void __launch_bounds__(kSortThreads, 2)
    count_kernel(const Sorts<Index> sorts, int pass) {
  count_digits(either(blockIdx.y, sorts.sides.side), either(blockIdx.y, sorts.sort), pass);
}

static __global__ void __launch_bounds__(kSortThreads)
    move_kernel(const Pack<Sort, 2> sorts, int pass) {
  move_edges(either(blockIdx.y, sorts.part), pass);
}

template <class Index>
__global__ void __launch_bounds__(kSortThreads) sort_few_kernel(const Sorts<Index> sorts) {
  const Sort sort = either(blockIdx.y, sorts.sort);
  for (int pass = 0; pass < sort.passes; ++pass) {
    count_digits(either(blockIdx.y, sorts.sides.side), sort, pass);
    __syncthreads();
    move_edges(sort, pass);
    __syncthreads();
  }
}

// Writes `rowptr` and `col` from the sorted keys, or spoils the grouping. A side has `items` items.
template <class Index>
struct FinishGroupings {
  Sorts<Index> sorts;
  int64_t items;

  XGNN_INLINE void operator()(int64_t item) const {
    const bool second = item >= items;
    const Side<Index> side = either(second, sorts.sides.side);
    const int32_t* keys = either(second, sorts.sort).sorted.keys;
    const int32_t i = item - second * items, count = sorts.sides.num_edges;
    const bool spoiled =
        sorts.sides.has_spoiled_origin() || (count > 0 && keys[count - 1] > side.num_rows);
    if (i < count) {
      if (side.col) side.col[i] = keys[i] < side.num_rows ? side.other[side.perm[i]] : kPadding;
      if (spoiled) side.index[i] = kBadIndex;
    }
    if (i <= side.num_rows) {
      const bool none_below = count == 0 || keys[0] >= i;
      side.rowptr[i] = spoiled ? kSpoiled : none_below ? 0 : row_holding(keys, count, i - 1) + 1;
    }
  }
};

template <class Index>
void sort_edges(Device& device, const Sides<Index>& sides) {
  const int32_t count = sides.num_edges;
  const int32_t num_rows = std::max(sides.side[0].num_rows, sides.side[sides.count - 1].num_rows);
  const int key_bits = std::bit_width(static_cast<uint32_t>(num_rows) + 1);
  const int passes = Device::blocks(key_bits, kDigitBits), bits = Device::blocks(key_bits, passes);
  const int32_t tiles_each = Device::blocks(count, kSortTile * kMostSortBlocks);
  const int32_t edges_each = count <= kFewEdges ? kFewEdges : tiles_each * kSortTile;
  const dim3 grid(Device::blocks(count, edges_each), sides.count);

  Sorts<Index> sorts{sides, {}};
  for (int i = 0; i < sides.count; ++i) {
    const Side<Index>& side = sides.side[i];
    const Keyed sorted{device.scratch<int32_t>(count), side.perm};
    Keyed spare{};
    if (passes > 1) {  // `col` is free until the sort is over
      spare.keys = side.col ? side.col : device.scratch<int32_t>(count);
      spare.ids = device.scratch<int32_t>(count);
    }
    int32_t* counts = device.scratch<int32_t>(grid.x << bits);
    sorts.sort[i] = {side.index, sorted,     spare,  counts, side.num_rows,
                     count,      edges_each, passes, bits};
  }

  if (count <= kFewEdges) {
    // Whole warps, a thread for each digit, and a power of two.
    const uint32_t wanted = std::max({32u, 1u << bits, Device::blocks(count, kKeysEach)});
    const uint32_t threads = std::min<uint32_t>(std::bit_ceil(wanted), kSortThreads);
    device.launch(sort_few_kernel<Index>, grid, threads, sorts);
  } else {
    for (int pass = 0; pass < passes; ++pass) {
      device.launch(count_kernel<Index>, grid, kSortThreads, sorts, pass);
      device.launch(move_kernel, grid, kSortThreads, {sorts.sort[0], sorts.sort[1]}, pass);
    }
  }
  const int64_t items = std::max(count, num_rows + 1);
  device.each(sides.count * items, FinishGroupings<Index>{sorts, items});
}

}  // namespace xgnn::XGNN_TARGET
