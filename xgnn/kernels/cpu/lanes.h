// Lane groups on the CPU: blocks of SIMD registers. cuda/lanes.h documents the interface.
#pragma once

#include "../pack.h"
#include "host.h"

namespace xgnn::XGNN_TARGET {

// How many edges ahead to prefetch a row of `bytes`: far enough to cover a miss to main memory, and
// near enough that the row is still in the cache when it is used.
constexpr int prefetch_distance(int bytes) { return bytes > 256 ? 16 : bytes > 64 ? 48 : 64; }

// kLocality is 3 for the first-level cache, and 2 for the second. This must be inlined: gcc drops
// the call of a function that only prefetches.
template <int kLocality>
XGNN_INLINE void prefetch_lines(uintptr_t address, int bytes) {
#pragma GCC unroll 16
  for (int line = 0; line < bytes; line += 64) {
    __builtin_prefetch(reinterpret_cast<const void*>(address + line), 0, kLocality);
  }
  // An unaligned run may end in one more cache line. Testing for that costs more than fetching it.
  if (bytes > 4)
    __builtin_prefetch(reinterpret_cast<const void*>(address + bytes - 1), 0, kLocality);
}

// Fetches `bytes` from feature `first` of a row of `size` values.
template <class T>
XGNN_INLINE void prefetch_run(const T* array, int64_t row, int64_t size, int64_t first, int bytes) {
  // The row index is not checked yet, so the address is computed as an integer and not a pointer.
  const uintptr_t address = reinterpret_cast<uintptr_t>(array) + (row * size + first) * sizeof(T);
  if (kVectorBytes == 64 && bytes > 64 && first_cache_waits_for_many) {
    prefetch_lines<3>(address, bytes);
  } else {
    prefetch_lines<2>(address, bytes);
  }
}

// K vectors of V features, in one head. A width that does not fill them needs no masked load: the
// last vectors, or the last tile, step back to overlap those before, and compute the same values
// again. Without kTiled, the block holds the whole head.
template <class A, int V, int K, bool kTiled = false>
struct Block {
  // A head's float32 value is repeated in a short vector, because choosing between scalars compiles
  // to a branch that is often mispredicted. float64 has one copy, since each would cost an
  // exponential.
  static constexpr int kCopies = std::is_same_v<A, float> ? 4 : 1;
  using Values = Pack<Vector<A, V>, K>;
  using Ids = Pack<Vector<Integer<A>, V>, K>;
  using PerHead = Pack<Vector<A, kCopies>, 1>;
  static constexpr int kBatch = 1, kHeads = 1, kWidth = V * K;
  static constexpr int kAhead = prefetch_distance(kWidth * sizeof(A));
  static constexpr int kFixed = K > 4 ? K - 2 : K > 1 ? K - 1 : 1;  // vectors that never step back

  Features features;
  int64_t head, tile, first, last;

  XGNN_INLINE static int64_t tiles(int64_t width) {
    return kTiled ? (width + kWidth - 1) / kWidth : 1;
  }

  XGNN_INLINE Block(const Features& all, int64_t head, int64_t tile)
      : features(all),
        head(head),
        tile(tile),
        first(head * all.width + greater<int64_t>(0, lesser(tile * kWidth, all.width - kWidth))),
        last(lesser<int64_t>(all.width, kWidth) - V) {}

  XGNN_INLINE int64_t offset(int k) const {
    return k < kFixed ? k * V : k + 1 < K ? lesser<int64_t>(k * V, last) : last;
  }

  template <class T>
  XGNN_INLINE auto load(const T* array, int64_t row) const {
    const T* values = array + row * features.total + first;
    return generate<K>([&](int k) { return read<V>(values + offset(k)); });
  }

  template <class T, class E>
  XGNN_INLINE void store(T* array, int64_t row, const Pack<E, K>& values) const {
    T* place = array + row * features.total + first;
    generate<K>([&](int k) { return write(place + offset(k), values.part[k]), 0; });
  }

  template <class T>
  XGNN_INLINE PerHead load_heads(const T* array, int64_t row) const {
    return splat<PerHead>(read<1>(array + row * features.heads + head));
  }

  template <class T>
  XGNN_INLINE void store_heads(T* array, int64_t row, const PerHead& values) const {
    if (!kTiled || tile == 0) write(array + row * features.heads + head, lane(values.part[0], 0));
  }

  XGNN_INLINE auto head_numbers() const { return splat<Pack<Vector<uint32_t, kCopies>, 1>>(head); }

  XGNN_INLINE Values spread(const PerHead& values) const {
    return splat<Values>(lane(values.part[0], 0));
  }

  template <class Term>
  XGNN_INLINE PerHead sum(Term term) const {
    if (!kTiled || __builtin_expect(features.width <= kWidth, 1)) {
      return totals(added(without_overlap(term(*this), 0)));
    }
    struct Tile : Block {};  // a type of its own, for `Held`
    Vector<A, V> sum = {};
    for (int64_t index = 0; index * kWidth < features.width; ++index) {
      const Tile other{Block(features, head, index)};
      const int64_t back = (index + 1) * kWidth - features.width;
      const Values values = term(other);
      sum += added(back > 0 ? other.without_overlap(values, back) : values);
    }
    return totals(sum);
  }

  template <class T>
  XGNN_INLINE void prefetch(const T* array, int64_t row) const {
    prefetch_run(array, row, features.total, first, kWidth * sizeof(T));
  }

  // Prefetches every tile of the head, since `sum` reads them all.
  template <class T>
  XGNN_INLINE void prefetch_summed(const T* array, int64_t row) const {
    prefetch(array, row);
    for (int64_t index = 1; index < tiles(features.width); ++index) {
      Block(features, head, index).prefetch(array, row);
    }
  }

  template <class T>
  XGNN_INLINE void prefetch_heads(const T* array, int64_t row) const {
    prefetch_run(array, row, features.heads, head, 1);
  }

 private:
  template <class E>
  XGNN_INLINE static PerHead totals(E sum) {
    if constexpr (kCopies == 1 || kLength<E> < 4) {
      return splat<PerHead>(total(sum));
    } else if constexpr (kLength<E> > 4) {
      constexpr int kHalf = kLength<E> / 2;
      return totals(pick<kHalf, 0>(sum, sum) + pick<kHalf, kHalf>(sum, sum));
    } else {
      sum += shuffled<4>(sum, sum, [](int i) { return i ^ 2; });
      return {{sum + shuffled<4>(sum, sum, [](int i) { return i ^ 1; })}};
    }
  }

  // Adds the vectors in two independent chains, which take half as long as one.
  XGNN_INLINE static Vector<A, V> added(const Values& values) {
    Vector<A, V> sums[2] = {values.part[0], values.part[1 % K]};
    generate<K>([&](int k) { return k < 2 ? sums[k] : sums[k % 2] += values.part[k]; });
    return K > 1 ? sums[0] + sums[1] : sums[0];
  }

  // Zeroes the features that overlap an earlier vector, in a tile that stepped back by `back`
  // features.
  XGNN_INLINE Values without_overlap(const Values& values, int64_t back) const {
    return generate<K>([&](int k) -> Vector<A, V> {
      const auto repeated = static_cast<Integer<A>>(greater<int64_t>(back, k * V) - offset(k));
      return iota<Integer<A>, V>() < repeated ? Vector<A, V>{} : values.part[k];
    });
  }
};

// G whole heads of W features each, both powers of two. Per-head values fill one vector, so that
// narrow heads keep every lane busy and share one exponential.
template <class A, int G, int W>
struct Heads {
  static constexpr int kNative = kVectorBytes / sizeof(A);
  static constexpr int V = G * W < kNative ? G * W : kNative, K = G * W / V;
  using Values = Pack<Vector<A, V>, K>;
  using PerHead = Pack<Vector<A, G>, 1>;
  static constexpr int kBatch = 1, kAhead = prefetch_distance(G * W * sizeof(A)), kHeads = G;

  int64_t heads, head;

  XGNN_INLINE static int64_t tiles(int64_t) { return 1; }

  XGNN_INLINE Heads(const Features& all, int64_t head, int64_t) : heads(all.heads), head(head) {}

  template <class T>
  XGNN_INLINE auto load(const T* array, int64_t row) const {
    return generate<K>([&](int k) { return read<V>(array + (row * heads + head) * W + k * V); });
  }

  template <class T, class E>
  XGNN_INLINE void store(T* array, int64_t row, const Pack<E, K>& values) const {
    T* place = array + (row * heads + head) * W;
    generate<K>([&](int k) { return write(place + k * V, values.part[k]), 0; });
  }

  template <class T>
  XGNN_INLINE PerHead load_heads(const T* array, int64_t row) const {
    return {{read<G>(array + row * heads + head)}};
  }

  template <class T>
  XGNN_INLINE void store_heads(T* array, int64_t row, const PerHead& values) const {
    write(array + row * heads + head, values.part[0]);
  }

  XGNN_INLINE Pack<Vector<uint32_t, G>, 1> head_numbers() const {
    return {{iota<uint32_t, G>() + static_cast<uint32_t>(head)}};
  }

  XGNN_INLINE Values spread(const PerHead& values) const {
    if constexpr (W >= V && V == 8) {
      // AVX2 shuffles slowly across a vector's halves, but broadcasts from memory at no cost.
      Vector<A, G> stored = values.part[0];
      asm("" : "+m"(stored));
      return generate<K>([&](int k) {
        return broadcast<Vector<A, V>>(read<1>(reinterpret_cast<const A*>(&stored) + k * V / W));
      });
    } else {
      return generate<K>(
          [&](auto k) { return pick<V, k * V / W, 1, W>(values.part[0], values.part[0]); });
    }
  }

  template <class Term>
  XGNN_INLINE PerHead sum(Term term) const {
    return add_neighbours(term(*this));
  }

  template <class T>
  XGNN_INLINE void prefetch(const T* array, int64_t row) const {
    prefetch_run(array, row, heads * W, head * W, G * W * sizeof(T));
  }

  template <class T>
  XGNN_INLINE void prefetch_summed(const T* array, int64_t row) const {
    prefetch(array, row);
  }

  template <class T>
  XGNN_INLINE void prefetch_heads(const T* array, int64_t row) const {
    prefetch_run(array, row, heads, head, 1);
  }

 private:
  // In each half of 8 lanes: the sums of a's two pairs, and then of b's.
  template <class E>
  XGNN_INLINE static E pair_sums(E a, E b) {
    return shuffled<8>(a, b, [](int i) { return i / 4 * 4 + (i & 2) * 4 + i % 2 * 2; }) +
           shuffled<8>(a, b, [](int i) { return i / 4 * 4 + (i & 2) * 4 + i % 2 * 2 + 1; });
  }

  // Each round adds neighbouring values, which halves every head.
  template <class E, int N>
  XGNN_INLINE static PerHead add_neighbours(const Pack<E, N>& values) {
    if constexpr (N * kLength<E> == G) {
      return values;
    } else if constexpr (N > G) {
      return add_neighbours(
          generate<N / 2>([&](int k) { return values.part[2 * k] + values.part[2 * k + 1]; }));
    } else if constexpr (N == G && kLength<E> == 8) {
      // The same sums, with only the last round's shuffles across a vector's halves.
      const auto fours = generate<G / 4>([&](int k) {
        const E* four = values.part + 4 * k;
        return pair_sums(pair_sums(four[0], four[1]), pair_sums(four[2], four[3]));
      });
      const E a = fours.part[0], b = fours.part[G / 4 - 1];
      return {{shuffled<G>(a, b, [](int i) { return i / 4 * 8 + i % 4; }) +
               shuffled<G>(a, b, [](int i) { return i / 4 * 8 + i % 4 + 4; })}};
    } else {
      constexpr int kOut = N > 1 ? kLength<E> : kLength<E> / 2;
      return add_neighbours(generate<(N + 1) / 2>([&](int k) {
        const E a = values.part[2 * k], b = values.part[(2 * k + 1) % N];
        return pick<kOut, 0, 2>(a, b) + pick<kOut, 1, 2>(a, b);
      }));
    }
  }
};

template <class Lanes>
struct Choice {
  using type = Lanes;
};

template <class A, int G, int W, class Body>
bool try_heads(const Features& features, Body& body) {
  if constexpr (G * sizeof(A) <= kVectorBytes && G * W * sizeof(A) <= 8 * kVectorBytes) {
    if (features.width == W && features.heads % G == 0) {
      return body(Choice<Heads<A, G, W>>{}), true;
    }
  }
  return false;
}

template <class A, int V, class Body>
void with_narrow_block(int64_t width, Body& body) {
  if constexpr (V == 1) {
    body(Choice<Block<A, 1, 1>>{});
  } else if (width >= V) {
    body(Choice<Block<A, V, 2>>{});
  } else {
    with_narrow_block<A, V / 2>(width, body);
  }
}

// Calls body(Choice<Lanes>) with the lane group that suits the features. Only float32 gets the full
// range of shapes, which keeps the build short.
template <class Program, class Body>
void with_lanes(const Features& features, Body body) {
  using A = Wide<typename Program::Stored>;
  constexpr int V = kVectorBytes / sizeof(A);
  const int64_t width = features.width;
  constexpr bool kAllShapes = std::is_same_v<typename Program::Stored, float>;
  if constexpr (kAllShapes) {
    if constexpr (Program::kHeads) {
      if (try_heads<A, 8, 8>(features, body) || try_heads<A, 8, 16>(features, body) ||
          try_heads<A, 4, 4>(features, body) || try_heads<A, 4, 8>(features, body) ||
          try_heads<A, 4, 16>(features, body) || try_heads<A, 4, 32>(features, body)) {
        return;
      }
    }
    if constexpr (Program::kHolds) {  // the loop over tiles would take the held row's registers
      if (width > 6 * V && width <= 8 * V) return body(Choice<Block<A, V, 8>>{});
      if constexpr (kVectorBytes == 64) {  // AVX-512 has twice the registers
        if (width > 14 * V && width <= 16 * V) return body(Choice<Block<A, V, 16>>{});
      }
    }
    if (width > 6 * V) return body(Choice<Block<A, V, 8, true>>{});
    if (width > 4 * V) return body(Choice<Block<A, V, 6>>{});
    if (width == V) return body(Choice<Block<A, V, 1>>{});
    if (width == V / 2) return body(Choice<Block<A, V / 2, 1>>{});
  }
  if (width > 3 * V) return body(Choice<Block<A, V, 4, !kAllShapes>>{});
  if (width > 2 * V) return body(Choice<Block<A, V, 3>>{});
  with_narrow_block<A, V>(width, body);
}

}  // namespace xgnn::XGNN_TARGET
