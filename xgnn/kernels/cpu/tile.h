// One thread's work on the registers of a tile. See ../sweep/tile.h.
#pragma once

#include <algorithm>

#include "../pack.h"
#include "team.h"

// For a loop that should get the processor's registers to itself.
#define XGNN_ROUTINE __attribute__((noinline))
#define XGNN_ANYWHERE XGNN_INLINE
#define XGNN_UNROLL_TWICE _Pragma("GCC unroll 2")

namespace xgnn::XGNN_TARGET {

template <class A>
constexpr int kSimd = kVectorBytes / sizeof(A);
template <class A>
using Simd = Vector<A, kSimd<A>>;

template <class E, class A>
XGNN_INLINE E get(const A* address) {
  return read<kLength<E>>(address);
}

// Not memcpy, after which the compiler would read every pointer and size again.
template <class A, class E>
XGNN_INLINE void put(A* address, E value) {
  typedef E Unaligned __attribute__((aligned(sizeof(A))));
  *reinterpret_cast<Unaligned*>(address) = value;
}

template <class E, class T>
XGNN_INLINE E fetch(const T* address) {
  const auto values = read<kLength<E>>(address);
  if constexpr (sizeof(T) == 1) {
    return convert<Scalar<E>>(convert<int32_t, kLength<E>>(values)) != 0 ? broadcast<E>(1) : E{};
  } else {
    return convert<Scalar<E>>(values);
  }
}

template <class T, class E>
XGNN_INLINE void stash(T* address, E value) {
  if constexpr (std::is_same_v<T, Scalar<E>>) {
    put(address, value);
  } else {
    write(address, convert<Wide<T>>(value));
  }
}

template <class E>
XGNN_INLINE E multiply_add(E a, E b, E c) {
#if defined(__AVX512F__)
  if constexpr (std::is_same_v<E, Simd<double>>) return _mm512_fmadd_pd(a, b, c);
#elif defined(__AVX2__)
  if constexpr (std::is_same_v<E, Simd<double>>) return _mm256_fmadd_pd(a, b, c);
#endif
  return fused(a, b, c);
}

// Calls body(Pack<E, K>*) with the vectors that suit a block of a row. None is wider than the row.
template <class A, int V = kSimd<A>, class Body>
void with_vectors(int32_t width, Body body) {
  if constexpr (V > 1) {
    if (width < V) return with_vectors<A, V / 2>(width, body);
    if (width > V || V < kSimd<A>) return body(static_cast<Pack<Vector<A, V>, 2>*>(nullptr));
  }
  if constexpr (V == 1 || V == kSimd<A>) body(static_cast<Pack<Vector<A, V>, 1>*>(nullptr));
}

// The row may be out of range, since a prefetch never faults.
XGNN_INLINE void prefetch_row(const void* data, int64_t row, int64_t bytes) {
  uintptr_t address = reinterpret_cast<uintptr_t>(data) + row * bytes;
  const uintptr_t end = address + lesser<int64_t>(bytes, 1024);  // the processor follows from there
  for (address &= ~uintptr_t{63}; address < end; address += 64) {
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
  }
}

// A tile is a whole number of vectors, so there is no scalar tail that could round differently.
template <class A, int kUnroll = 1, class Body>
XGNN_INLINE void flat(const Solo&, int64_t count, Body body) {
  int64_t i = 0;
  if constexpr (kUnroll > 1) {
    for (; i + kUnroll * kSimd<A> <= count; i += kUnroll * kSimd<A>) {
      generate<kUnroll>([&](int k) XGNN_INLINE_LAMBDA { return body(i + k * kSimd<A>), 0; });
    }
  }
  for (; i < count; i += kSimd<A>) body(i);
}

// The operand of an elementwise step: a register, or a number, which lies in its first place.
template <class A>
struct Operand {
  const A* values;
  bool is_number;
};

template <class A>
struct NumberOperand {
  A value;
  XGNN_INLINE Simd<A> operator[](int64_t) const { return broadcast<Simd<A>>(value); }
};

template <class A>
struct RegisterOperand {
  const A* values;
  XGNN_INLINE Simd<A> operator[](int64_t i) const { return get<Simd<A>>(values + i); }
};

template <class Body>
XGNN_INLINE void with_operands(Body body) {
  body();
}

// Each mix of numbers and registers gets its own loop, in which nothing is left to decide.
template <class Body, class A, class... Rest>
XGNN_INLINE void with_operands(Body body, Operand<A> first, Rest... rest) {
  const auto go_on = [&](auto known) XGNN_INLINE_LAMBDA {
    with_operands([&](auto... others) XGNN_INLINE_LAMBDA { body(known, others...); }, rest...);
  };
  first.is_number ? go_on(NumberOperand<A>{*first.values})
                  : go_on(RegisterOperand<A>{first.values});
}

struct RowLanes {
  template <class A, class Body>
  XGNN_INLINE void each_few(int64_t width, Body body) const {
    constexpr std::integral_constant<int, 4> kFew;
    constexpr std::integral_constant<int, 1> kOne;
    int64_t column = 0;
    for (; column + kFew * kSimd<A> <= width; column += kFew * kSimd<A>)
      body(column, Simd<A>{}, kFew);
    for (; column + kSimd<A> <= width; column += kSimd<A>) body(column, Simd<A>{}, kOne);
    for (; column < width; ++column) {
      asm("");  // the tail is too short to gain from the compiler's own vectors
      body(column, A{}, kOne);
    }
  }

  template <class A, class Body>
  XGNN_INLINE void each(int64_t width, Body body) const {
    each_few<A>(width, [&](int64_t first, auto zero, auto few) XGNN_INLINE_LAMBDA {
      generate<few()>([&](int k)
                          XGNN_INLINE_LAMBDA { return body(first + k * kSimd<A>, zero), 0; });
    });
  }
};

XGNN_INLINE RowLanes all_lanes(const Solo&) { return {}; }

template <class Body>
XGNN_INLINE void each_row(const Solo&, int64_t rows, int /*width*/, Body body) {
  for (int64_t row = 0; row < rows; ++row) body(row, RowLanes{});
}

template <class A, class T>
XGNN_ROUTINE void gather(const Solo&, A* out, const T* data, Gather rows, int count, int width) {
  for (int t = 0; t < count; ++t, out += width) {
    if (rows.later) prefetch_row(data, rows.later[t], sizeof(T) * int64_t{width});
    const int64_t row = rows[t];
    if (__builtin_expect(row < 0, 0)) {
      std::fill_n(out, width, 0);
      continue;
    }
    const T* from = data + row * width;
    RowLanes{}.each<A>(width, [&](int64_t i, auto zero) XGNN_INLINE_LAMBDA {
      put(out + i, fetch<decltype(zero)>(from + i));
    });
  }
}

template <class E, class Combine>
XGNN_INLINE Scalar<E> fold_lanes(E vector, Combine combine) {
  if constexpr (kLength<E> == 1) {
    return vector;
  } else {
    constexpr int kHalf = kLength<E> / 2;
    return fold_lanes(combine(pick<kHalf, 0>(vector, vector), pick<kHalf, kHalf>(vector, vector)),
                      combine);
  }
}

template <class A, class Combine>
XGNN_ROUTINE void fold_groups(const Solo&, A* out, const A* x, int groups, int size, A identity,
                              Combine combine) {
  for (int group = 0; group < groups; ++group, x += size) {
    A result = identity;
    int i = 0;
    if (size >= kSimd<A>) {
      Simd<A> lanes = get<Simd<A>>(x);
      for (i = kSimd<A>; i + kSimd<A> <= size; i += kSimd<A>) {
        lanes = combine(lanes, get<Simd<A>>(x + i));
      }
      result = fold_lanes(lanes, combine);
    }
    for (; i < size; ++i) result = combine(result, x[i]);
    out[group] = result;
  }
}

template <class T>
const T* uploaded(Device&, const std::vector<T>& values) {
  return values.data();
}

// Throws for offsets that decrease or leave the edges. A GPU cannot throw, and clamps each offset.
inline void check_offsets(const Graph& graph, const Rows& rows) {
  int32_t signs = rows.rowptr[0] | (rows.num_edges - rows.rowptr[rows.num_rows]);
  for (int32_t row = 0; row < rows.num_rows; ++row) {
    signs |= (rows.rowptr[row + 1] - rows.rowptr[row]) | rows.rowptr[row + 1];
  }
  if (signs < 0) reject_graph(graph);
}

// None of these depends on the number of threads.
struct Limits {
  static constexpr int kLeastEdges = 512;  // of an item
  static constexpr int kFinished = 1024;   // rows or edges that a team finishes at once

  int tile, items;
  int64_t bytes;  // of a team's memory

  Limits(int64_t value_bytes, int64_t columns, int64_t row_values, int64_t total_values) {
    // The registers should fit the first cache. 16 rows are whole vectors of any width.
    constexpr int64_t kCache = 24 << 10, kPartialBytes = 64 << 20;
    tile =
        std::clamp<int64_t>(kCache / (value_bytes * columns + 1) / 16 * 16, 16, TileEdges::kMost);
    items = total_values ? std::clamp<int64_t>(kPartialBytes / 8 / total_values, 16, 128) : 4096;
    // `add_outer` reads up to a vector past a register.
    bytes = value_bytes * (tile * columns + row_values + total_values) + 2 * kVectorBytes;
  }
};

template <class Body>
struct WithMemory {
  Body body;
  int64_t bytes;

  int64_t scratch_bytes() const { return bytes; }
  int64_t start(int64_t) const { return 1; }

  void operator()(const Solo& team, int64_t item) const {
    TileEdges tile;
    body(team, item, team.scratch, tile);
  }
};

template <class Body>
void sweep_teams(Device& device, const Job& job, int64_t bytes, Body body) {
  triage(device, job, WithMemory<Body>{body, bytes});
}

}  // namespace xgnn::XGNN_TARGET
