// A lane group under CUDA: 1 to 32 neighbouring threads of a warp, on one tile of one head. Each
// thread owns 16 bytes of the tile, so a group's loads coalesce. Which thread owns a feature
// depends on the width alone, so the order of a sum does not depend on alignment.
#pragma once

#include "../pack.h"

namespace xgnn::XGNN_TARGET {

// How a row's features are dealt out to threads.
struct Layout {
  Features features;
  uint32_t lanes;    // threads in a group: a power of two
  uint32_t tiles;    // groups in a head
  uint32_t threads;  // threads in a row

  template <class T>
  static Layout of(const Features& features, bool whole_heads) {
    const int64_t pieces = (features.width * sizeof(T) + 15) / 16;
    uint32_t lanes = 1;
    while (lanes < 32 && lanes < pieces) lanes *= 2;
    const uint32_t tiles = whole_heads ? 1 : (pieces + lanes - 1) / lanes;
    return {features, lanes, tiles, static_cast<uint32_t>(features.heads * tiles * lanes)};
  }
};

template <class Stored>
struct Lanes {
  using A = Wide<Stored>;
  static constexpr int V = 16 / sizeof(Stored);
  using Values = Pack<A, V>;
  using Ids = Pack<Integer<A>, V>;
  using PerHead = Pack<A, 1>;
  static constexpr int kBatch = V > 4 ? 2 : 4, kAhead = 0;

  const Layout& layout;
  uint32_t head;
  uint32_t first;  // this thread's first feature in the head; it may lie past the width

  XGNN_INLINE static Lanes of(const Layout& layout, uint32_t thread) {
    const uint32_t per_head = layout.tiles * layout.lanes;
    return {layout, thread / per_head, thread % per_head * V};
  }

  // The tile of a row of an array with every feature. Features past the width read as 0.
  template <class T>
  XGNN_INLINE auto load(const T* array, int64_t row) const {
    Piece<T> piece{};
    if (in_one_go(array)) {
      const uint4* words = reinterpret_cast<const uint4*>(array + offset(row));
      piece = bit_cast<Piece<T>>(generate<kWords<T>>([&](int k) { return words[k]; }));
    } else {
      piece = generate<V>([&](int k) { return owns(k) ? array[offset(row) + k] : T{}; });
    }
    return convert<Wide<T>>(piece);
  }

  template <class T, class E>
  XGNN_INLINE void store(T* array, int64_t row, const Pack<E, V>& values) const {
    const Piece<T> piece = convert<T>(values);
    if constexpr (sizeof piece % 16 == 0) {
      if (in_one_go(array)) {
        const auto words = bit_cast<Pack<uint4, kWords<T>>>(piece);
        uint4* place = reinterpret_cast<uint4*>(array + offset(row));
        generate<kWords<T>>([&](int k) { return place[k] = words.part[k], 0; });
        return;
      }
    }
    generate<V>([&](int k) {
      if (owns(k)) array[offset(row) + k] = piece.part[k];
      return 0;
    });
  }

  // The same for an array with one value for each head.
  template <class T>
  XGNN_INLINE PerHead load_heads(const T* array, int64_t row) const {
    return {{convert<A>(array[row * layout.features.heads + head])}};
  }

  template <class T>
  XGNN_INLINE void store_heads(T* array, int64_t row, const PerHead& values) const {
    if (first == 0) array[row * layout.features.heads + head] = convert<T>(values.part[0]);
  }

  XGNN_INLINE Pack<uint32_t, 1> head_numbers() const { return {{head}}; }

  // Each head's value, for each of its features.
  XGNN_INLINE Values spread(const PerHead& values) const { return splat<Values>(values.part[0]); }

  // The sum of term(tile) over all the features of the head, in every thread of the group. The
  // whole group must call it.
  template <class Term>
  XGNN_INLINE PerHead sum(Term term) const {
    A sum = 0;
    const uint32_t step = layout.lanes * V;
    for (Lanes tile{layout, head, first & (step - 1)}; tile.owns(0); tile.first += step) {
      const Values values = term(tile);
      generate<V>([&](int k) { return sum += tile.owns(k) ? values.part[k] : A{0}; });
    }
    const uint32_t lane = (threadIdx.y * blockDim.x + threadIdx.x) % 32;
    const uint32_t group = 0xffffffffu >> (32 - layout.lanes) << (lane & ~(layout.lanes - 1));
    // Partners add the same two numbers, so all end with the same bits.
    for (uint32_t distance = layout.lanes / 2; distance > 0; distance /= 2) {
      sum += __shfl_xor_sync(group, sum, distance);
    }
    return {{sum}};
  }

 private:
  template <class T>
  using Piece = Pack<T, V>;
  template <class T>
  static constexpr int kWords = sizeof(Piece<T>) / 16;

  XGNN_INLINE bool owns(int k) const {
    return first + k < static_cast<uint32_t>(layout.features.width);
  }

  XGNN_INLINE int64_t offset(int64_t row) const {
    return row * layout.features.total + (head * layout.features.width + first);
  }

  XGNN_INLINE bool in_one_go(const void* array) const {
    return reinterpret_cast<uintptr_t>(array) % 16 == 0 && layout.features.width % V == 0 &&
           owns(0);
  }
};

}  // namespace xgnn::XGNN_TARGET
