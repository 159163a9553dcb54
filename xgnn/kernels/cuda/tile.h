// A block's work on the registers of a tile. See ../sweep/tile.h.
#pragma once

#include <algorithm>

#include "team.h"

#define XGNN_ROUTINE XGNN_INLINE
#define XGNN_ANYWHERE __host__ XGNN_INLINE  // for what both a launch and its threads need
#define XGNN_UNROLL_TWICE _Pragma("unroll 2")

namespace xgnn::XGNN_TARGET {

constexpr int kSweepThreads = 128, kOuterRows = 1;
using Block = Team<kSweepThreads>;

template <class A>
constexpr int kSimd = 1;
template <class A>
using Simd = A;

template <class E>
XGNN_INLINE E get(const E* address) {
  return *address;
}

template <class E>
XGNN_INLINE void put(E* address, E value) {
  *address = value;
}

template <class E, class T>
XGNN_INLINE E fetch(const T* address) {
  if constexpr (sizeof(T) == 1) {
    return *address != 0;
  } else {
    return convert<E>(*address);
  }
}

template <class T, class E>
XGNN_INLINE void stash(T* address, E value) {
  *address = convert<T>(static_cast<Wide<T>>(value));
}

template <class E>
XGNN_INLINE E multiply_add(E a, E b, E c) {
  return fused(a, b, c);
}

// A thread takes one column of a block, so that its neighbours read and write beside it.
template <class A, class Body>
void with_vectors(int32_t /*width*/, Body body) {
  body(static_cast<Pack<A, 1>*>(nullptr));
}

// A thread owns the same places of every register, so one such loop need not wait for another.
template <class A, int kUnroll = 1, class Body>
XGNN_INLINE void flat(const Block& team, int count, Body body) {
#pragma unroll 1
  for (int i = team.rank; i < count; i += team.size) body(i);
}

// The operand of an elementwise step: a register, or a number, which lies in its first place.
template <class A>
struct Operand {
  const A* values;
  bool is_number;

  XGNN_INLINE A operator[](int i) const { return values[is_number ? 0 : i]; }
};

template <class Body, class... Operands>
XGNN_INLINE void with_operands(Body body, Operands... operands) {
  body(operands...);
}

// A thread makes several loads before it stores any, so that they overlap.
template <class A, class T>
XGNN_INLINE void gather(const Block& team, A* out, const T* data, Gather rows, int count,
                        int width) {
  constexpr int kBatch = 8;
  const int more_rows = team.size / width, more_columns = team.size % width;
  int t = team.rank / width, column = team.rank % width;
#pragma unroll 1
  for (int first = team.rank; t < count; first += kBatch * team.size) {
    const auto values = generate<kBatch>([&](int) {
      const int64_t row = t < count ? rows[t] : -1;
      const T value = row < 0 ? T{} : data[row * width + column];
      const bool wraps = column + more_columns >= width;
      t += more_rows + wraps, column += more_columns - (wraps ? width : 0);
      return value;
    });
    generate<kBatch>([&](int k) {
      const int at = first + k * team.size;
      if (at < count * width) out[at] = fetch<A>(&values.part[k]);
      return 0;
    });
  }
}

struct RowLanes {
  int first, step;

  template <class A, class Body>
  XGNN_INLINE void each(int width, Body body) const {
#pragma unroll 1
    for (int column = first; column < width; column += step) body(column, A{});
  }

  template <class A, class Body>
  XGNN_INLINE void each_few(int width, Body body) const {
    each<A>(width,
            [&](int column, A zero) { body(column, zero, std::integral_constant<int, 1>{}); });
  }
};

XGNN_INLINE RowLanes all_lanes(const Block& team) { return {team.rank, team.size}; }

// The logarithm of the least power of two that covers the width, or of `most`.
XGNN_INLINE int lane_bits(int width, int most) {
  return width <= 1 ? 0 : 32 - __clz(lesser(width, most) - 1);
}

template <class Body>
XGNN_INLINE void each_row(const Block& team, int rows, int width, Body body) {
  const int bits = lane_bits(width, 32);
  const RowLanes lanes{team.rank & ((1 << bits) - 1), 1 << bits};
#pragma unroll 1
  for (int row = team.rank >> bits; row < rows; row += team.size >> bits) body(row, lanes);
}

template <class A, class Combine>
XGNN_INLINE void fold_groups(const Block& team, A* out, const A* x, int groups, int size,
                             A identity, Combine combine) {
  const int bits = lane_bits(size, 32), lanes = 1 << bits, lane = team.rank & (lanes - 1);
  for (int first = 0; first < groups; first += team.size >> bits) {
    const int group = first + (team.rank >> bits);
    A result = identity;
    for (int i = lane; i < size && group < groups; i += lanes) {
      result = combine(result, x[group * size + i]);
    }
    for (int distance = 1; distance < lanes; distance *= 2) {
      result = combine(result, __shfl_xor_sync(kWarp, result, distance));
    }
    if (lane == 0 && group < groups) out[group] = result;
  }
}

// A matrix keeps its layout, in which neighbouring threads read neighbouring values.
template <class A>
struct Packing {
  int32_t inputs, outputs;

  int64_t size() const { return int64_t{inputs} * outputs; }
  int64_t runs() const { return size(); }

  template <class Body>
  XGNN_INLINE void each(int64_t run, Body body) const {
    body(run, run);
  }
};

template <class A>
XGNN_INLINE void multiply(const Block& team, A* out, const A* x, const A* matrix, int rows,
                          int inputs, int outputs) {
  flat<A>(team, rows * outputs, [&](int at) {
    const A *row = x + at / outputs * inputs, *column = matrix + at % outputs;
    A sum = 0;
    for (int k = 0; k < inputs; ++k) sum = fused(row[k], column[int64_t{k} * outputs], sum);
    out[at] = sum;
  });
}

template <class A>
XGNN_INLINE void add_outer(const Block& team, A* sums, const A* left, const A* right, int rows,
                           int height, int width) {
  flat<A>(team, height * width, [&](int at) {
    const int i = at / width, j = at % width;
    A sum = 0;
    for (int row = 0; row < rows; ++row) {
      sum = fused(left[row * height + i], right[row * width + j], sum);
    }
    sums[at] += sum;
  });
}

// Uploads values as the arguments of a launch. A captured memcpy would read host memory again at
// each replay, when the values are gone.
struct Parcel {
  static constexpr int kWords = 496;
  uint64_t* to;
  uint64_t words[kWords];

  XGNN_INLINE void operator()(int64_t i) const { to[i] = words[i]; }
};

template <class T>
const T* uploaded(Device& device, const std::vector<T>& values) {
  static_assert(sizeof(T) % 8 == 0);
  const int64_t words = values.size() * sizeof(T) / 8;
  uint64_t* memory = device.scratch<uint64_t>(words);
  for (int64_t first = 0; first < words; first += Parcel::kWords) {
    const int64_t count = std::min<int64_t>(words - first, Parcel::kWords);
    Parcel parcel{memory + first, {}};
    memcpy(parcel.words, reinterpret_cast<const char*>(values.data()) + 8 * first, 8 * count);
    device.each(count, parcel);
  }
  return reinterpret_cast<const T*>(memory);
}

inline void check_offsets(const Graph&, const Rows&) {}

// `scratch_bytes` in xgnn/core/primitives/sweep.py repeats these.
struct Limits {
  static constexpr int kLeastEdges = 64;  // of an item
  static constexpr int kFinished = 128;   // rows or edges that a team finishes at once
  static constexpr int kSharedBytes = 28 << 10, kLeastTile = 4;

  int tile, items;
  int64_t bytes;  // of a team's memory in scratch, or 0 if shared memory holds it

  Limits(int64_t value_bytes, int64_t columns, int64_t row_values, int64_t total_values) {
    constexpr int64_t kScratchBytes = 64 << 20;
    const int64_t states = row_values + total_values;
    const int64_t fitting = (kSharedBytes / value_bytes - states) / std::max<int64_t>(columns, 1);
    tile = fitting < kLeastTile ? 2 * kLeastTile : std::min<int64_t>(fitting, TileEdges::kMost);
    bytes = fitting < kLeastTile ? value_bytes * (tile * columns + states) : 0;
    const int64_t each = bytes + 8 * total_values;
    items = each ? std::clamp<int64_t>(kScratchBytes / each, 16, 1024) : 1 << 16;
  }
};

template <class Body>
struct WithMemory {
  Body body;
  char* memory;
  int64_t bytes;

  XGNN_INLINE void operator()(const Block& team, int64_t item) const {
    __shared__ __align__(16) char shared[Limits::kSharedBytes];
    __shared__ TileEdges tile;
    body(team, item, bytes ? memory + item * bytes : shared, tile);
  }
};

template <class Body>
void sweep_teams(Device& device, const Job& job, int64_t bytes, Body body) {
  char* memory = device.scratch<char>(job.count * bytes);
  teams<kSweepThreads>(device, job, WithMemory<Body>{body, memory, bytes});
}

}  // namespace xgnn::XGNN_TARGET
