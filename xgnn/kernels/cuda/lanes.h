// Lanes under CUDA. A thread owns V neighbouring features of a row, and its neighbours the next, so
// their loads coalesce. V fills 16 bytes where a whole launch is aligned for that, and is 1
// otherwise. No load depends on a test, so the loads of several edges can be in flight together.
#pragma once

#include <limits>

#include "../pack.h"

namespace xgnn::XGNN_TARGET {

// How many values make a 16-byte load. Types that are rare in training go one at a time, which
// keeps the build short.
template <class T>
constexpr int kVector = std::is_same_v<Wide<T>, float> ? 16 / sizeof(T) : 1;

// How a row's features are dealt out to threads. To sum over a head, each of `lanes` threads adds
// runs of `run` features, and then the threads add their totals. Neither number depends on V, so no
// bit of a sum depends on alignment.
struct Layout {
  uint32_t heads, width, total;
  uint32_t run;
  uint32_t lanes;     // a power of two up to 32, or 1 for a program that sums over no head
  uint32_t per_head;  // the threads of a head: a multiple of `lanes`
  uint32_t threads;   // the threads of a row

  template <int V, class Program>
  static Layout of(const Program& program) {
    const auto [heads, width, total] = program.features;
    const uint32_t run =
        width % kVector<typename Program::Stored> ? 1 : kVector<typename Program::Stored>;
    uint32_t lanes = 1;
    while (Program::kSumsHeads && lanes < 32 && lanes * run < width) lanes *= 2;
    const uint32_t per_head =
        program.whole_heads() ? lanes : (width / V + lanes - 1) / lanes * lanes;
    return {static_cast<uint32_t>(heads),
            static_cast<uint32_t>(width),
            static_cast<uint32_t>(total),
            run,
            lanes,
            per_head,
            static_cast<uint32_t>(heads * per_head)};
  }
};

// V features of a head, for reading.
template <class A, int V>
struct Tile {
  using Values = Pack<A, V>;
  using PerHead = Pack<A, 1>;
  static constexpr int kBatch = 1;

  const Layout& layout;
  uint32_t head, column;

  // Unsigned, so that it is one instruction. Edges and loops together number less than 2^32.
  XGNN_INLINE size_t offset(uint32_t row) const { return size_t{row} * layout.total + column; }

  template <class T>
  XGNN_INLINE Values load(const T* array, uint32_t row) const {
    using Word = std::conditional_t<V == 1, T, uint4>;
    const Word word = *reinterpret_cast<const Word*>(array + offset(row));
    return convert<A>(bit_cast<Pack<T, V>>(word));
  }

  // The same for an array with one value for each head.
  template <class T>
  XGNN_INLINE PerHead load_heads(const T* array, int64_t row) const {
    return {{convert<A>(array[row * layout.heads + head])}};
  }

  // Each head's value, for each of its features.
  XGNN_INLINE Values spread(const PerHead& values) const { return splat<Values>(values.part[0]); }
};

// A thread's own tile. `kWide` lets a sum run over a head that is wider than the tiles of a warp,
// which costs a fifth more registers.
template <class A, int V, bool kWide>
struct Lanes : Tile<A, V> {
  using Ids = Pack<Integer<A>, V>;
  using typename Tile<A, V>::PerHead;
  using Tile<A, V>::layout, Tile<A, V>::head, Tile<A, V>::column;
  static constexpr int kBatch = kWide && V > 1 ? 1 : 4, kAhead = 0;

  bool owns;     // a spare thread reads the features of another, and writes none
  bool leads;    // whether it writes the values of the head
  bool spoiled;  // the graph has a bad index, so every result is NaN, or -1 for integers
  bool writes = true;

  XGNN_INLINE static Lanes of(const Layout& layout, uint32_t thread, bool spoiled) {
    const bool in_row = thread < layout.threads;
    const uint32_t head = in_row && layout.heads > 1 ? thread / layout.per_head : 0;
    const uint32_t first = (thread - head * layout.per_head) * V;
    const bool owns = in_row && first < layout.width;
    const uint32_t column = head * layout.width + (owns ? first : 0);
    return {{layout, head, column}, owns, first == 0, spoiled};
  }

  XGNN_INLINE Lanes writing_if(bool wanted) const { return {*this, owns, leads, spoiled, wanted}; }

  template <class T, class E>
  XGNN_INLINE void store(T* array, uint32_t row, const Pack<E, V>& values) const {
    if (!owns || !writes) return;
    T* place = array + this->offset(row);
    const Pack<T, V> stored = convert<T>(guarded(values));
    if constexpr (V == 1) {
      *place = stored.part[0];
    } else {
      constexpr int kWords = sizeof stored / 16;
      const auto words = bit_cast<Pack<uint4, kWords>>(stored);
      generate<kWords>(
          [&](int k) { return reinterpret_cast<uint4*>(place)[k] = words.part[k], 0; });
    }
  }

  template <class T>
  XGNN_INLINE void store_heads(T* array, int64_t row, const PerHead& values) const {
    if (leads && writes) array[row * layout.heads + head] = convert<T>(guarded(values).part[0]);
  }

  XGNN_INLINE Pack<uint32_t, 1> head_numbers() const { return {{head}}; }

  // The sum of term(tile) over all the features of the head, in each of the `layout.lanes` threads
  // that share it. All of those must call it, and the program must declare kSumsHeads.
  template <class Term>
  XGNN_INLINE PerHead sum(Term term) const {
    A sum = 0;
    auto add = [&](const Pack<A, V>& values) {
      generate<V>([&](int k) { return sum += values.part[k]; });
    };
    const uint32_t lanes = layout.lanes, width = layout.width, run = V > 1 ? V : layout.run;
    if (!kWide || (V == 1 && width <= lanes)) {
      add(term(*this));
      sum = owns ? sum : 0;
    } else {
#pragma unroll 1
      for (uint32_t first = (threadIdx.x & (lanes - 1)) * run; first < width;
           first += lanes * run) {
#pragma unroll 1
        for (uint32_t k = 0; k < run; k += V) {
          add(term(Tile<A, V>{layout, head, head * width + first + k}));
        }
      }
    }
    const uint32_t lane = (threadIdx.y * blockDim.x + threadIdx.x) % 32;
    const uint32_t group = 0xffffffffu >> (32 - lanes) << (lane & ~(lanes - 1));
    // Partners add the same two numbers, so all end with the same bits.
#pragma unroll 1
    for (uint32_t distance = lanes / 2; distance > 0; distance /= 2) {
      sum += __shfl_xor_sync(group, sum, distance);
    }
    return {{sum}};
  }

 private:
  template <class E, int K>
  XGNN_INLINE Pack<E, K> guarded(const Pack<E, K>& values) const {
    constexpr E kLoud = std::is_integral_v<E> ? E(-1) : std::numeric_limits<E>::quiet_NaN();
    return generate<K>([&](int k) { return spoiled ? kLoud : values.part[k]; });
  }
};

// Calls body(std::type_identity<Lanes>, layout) with the lanes that suit a launch.
template <class Program, class Body>
void with_lanes(const Program& program, bool aligned, Body body) {
  using A = Wide<typename Program::Stored>;
  constexpr int V = kVector<typename Program::Stored>;
  constexpr bool kSums = Program::kSumsHeads;
  const int64_t width = program.features.width;
  if constexpr (V > 1) {
    if (aligned && width % V == 0) {
      const Layout layout = Layout::of<V>(program);
      if (width <= 32 * V) return body(std::type_identity<Lanes<A, V, false>>{}, layout);
      return body(std::type_identity<Lanes<A, V, kSums>>{}, layout);
    }
  }
  body(std::type_identity<Lanes<A, 1, kSums>>{}, Layout::of<1>(program));
}

// A row's threads run along the x axis of a block, and then along the y and z axes of the grid.
XGNN_INLINE uint32_t thread_in_row() {
  return (blockIdx.z * gridDim.y + blockIdx.y) * blockDim.x + threadIdx.x;
}

}  // namespace xgnn::XGNN_TARGET
