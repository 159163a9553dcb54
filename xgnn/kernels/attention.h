// What the forward and backward passes of attention both compute for an edge: its score, its
// message and its dropout factor. See xgnn/core/primitives/attention.py for the three kinds.
#pragma once

#include "rows.h"

namespace xgnn::XGNN_TARGET {

enum AttentionInput {
  kKey = kGraphInputs,
  kQuery,
  kValue,
  kEdgeTerm,
  kAtt,
  kSeed,
  kAttentionInputs
};
enum Kind { kAdditive, kDynamic, kDot, kKinds };

struct Ends {
  int32_t source, target;
  int64_t id;
};

// The finaliser of MurmurHash3, on a scalar or a pack.
template <class Bits>
XGNN_INLINE Bits scrambled(Bits bits) {
  bits = (bits ^ (bits >> 16)) * 0x85ebca6bu;
  bits = (bits ^ (bits >> 13)) * 0xc2b2ae35u;
  return bits ^ (bits >> 16);
}

template <class T, int kKind>
struct Attention : ProgramOf<T> {
  static constexpr bool kHeads = true, kLoops = true, kSumsHeads = kKind != kAdditive;
  static constexpr int kBatch = std::is_same_v<T, float> ? (kKind == kAdditive ? 4 : 2) : 1;
  static constexpr Reads kFar = Reads::kAlways;
  const T *key, *query, *value, *edge, *att;
  const int32_t* seed;  // null without dropout
  T slope;              // the leaky ReLU's negative slope, or the scale of a dot product
  T threshold, gain;    // an edge whose 24 random bits reach the threshold is kept, times the gain
  bool loops;
  int64_t key_size, edge_rows;  // the values in a row of key, query and edge; the rows of edge

  static Attention of(const Call& call, const Graph& graph) {
    if (!graph.by_source.rowptr) reject("by_source is missing");
    const int32_t sources = graph.by_source.num_rows, targets = graph.by_target.num_rows;
    const Array& value = input(call, kKind == kDynamic ? kKey : kValue);
    const Features features = features_of(value, "value", 1);
    if (features.width == 0 && features.heads > 0) reject("attention needs at least one feature");
    const double dropout = option(call, 2);
    const bool loops = option(call, 3);
    const int64_t size = kKind == kAdditive ? features.heads : features.total;
    const int64_t edge_rows = int64_t{graph.num_edges} + (loops ? targets : 0);
    if (kKind != kAdditive) require(input(call, kQuery), "query");
    return {{features},
            required<T>(input(call, kKey), "key", sources, size),
            optional<T>(input(call, kQuery), "query", targets, size),
            required<T>(value, "value", sources, features.total),
            optional<T>(input(call, kEdgeTerm), "edge", edge_rows, size),
            kKind == kDynamic ? required<T>(input(call, kAtt), "att", 1, size) : nullptr,
            optional<int32_t>(input(call, kSeed), "seed", 2),
            static_cast<T>(option(call, 1)),
            static_cast<T>(__builtin_floor(dropout * 0x1p24)),
            static_cast<T>(dropout < 1 ? 1 / (1 - dropout) : 0),
            loops,
            size,
            edge_rows};
  }

  Walk walk(bool by_source) const { return {by_source, true, edge || seed, loops}; }

  // Keys, queries and edge terms are per head in the additive kind, and per feature otherwise.
  template <class Lanes>
  using Keys = std::conditional_t<kKind == kAdditive, PerHead<Lanes>, Values<Lanes>>;

  template <class Lanes>
  struct Operands {
    Fetched<T, Lanes, kKind == kAdditive> key, query, edge;
    Fetched<T, Lanes> value;
    int64_t id;
  };

  template <class Lanes>
  XGNN_INLINE Operands<Lanes> operands(const Lanes& lanes, const Ends& at) const {
    using Key = decltype(Operands<Lanes>::key);
    constexpr Reads kQuery = kKind == kAdditive ? Reads::kIfThere : Reads::kAlways;
    return {Key::of(lanes, key, at.source), Key::template of<kQuery>(lanes, query, at.target),
            Key::template of<Reads::kIfThere>(lanes, edge, at.id),
            Fetched<T, Lanes>::of(lanes, kKind == kDynamic ? key : value, at.source), at.id};
  }

  template <class Lanes>
  XGNN_INLINE static void store_keys(const Lanes& lanes, T* array, int64_t row,
                                     const Keys<Lanes>& keys) {
    if constexpr (kKind == kAdditive) {
      lanes.store_heads(array, row, keys);
    } else {
      lanes.store(array, row, keys);
    }
  }

  template <class Lanes>
  XGNN_INLINE static void prefetch_keys(const Lanes& lanes, const T* array, int64_t row) {
    if (array) kKind == kAdditive ? lanes.prefetch_heads(array, row) : lanes.prefetch(array, row);
  }

  // key + edge, and also + query except in the dot kind, where the query is a factor.
  template <class Tile, class Lanes>
  XGNN_INLINE Keys<Lanes> argument(const Tile& tile, const Operands<Lanes>& at) const {
    Keys<Lanes> sum = at.key(tile);
    if (kKind == kDynamic || (kKind == kAdditive && query)) sum = sum + at.query(tile);
    return edge ? sum + at.edge(tile) : sum;
  }

  // `values` times the slope of the leaky ReLU at `argument`.
  template <class P>
  XGNN_INLINE P leaky(const P& argument, const P& values) const {
    return where(argument > 0, values, values * slope);
  }

  template <class Lanes>
  XGNN_INLINE PerHead<Lanes> score(const Lanes& lanes, const Operands<Lanes>& at) const {
    if constexpr (kKind == kAdditive) {
      const PerHead<Lanes> sum = argument(lanes, at);
      return leaky(sum, sum);
    } else if constexpr (kKind == kDynamic) {
      return lanes.sum([&](const auto& tile) XGNN_INLINE_LAMBDA {
        const Values<Lanes> sum = argument(tile, at);
        return leaky(sum, sum) * tile.load(att, 0);
      });
    } else {
      auto term = [&](const auto& tile)
                      XGNN_INLINE_LAMBDA { return argument(tile, at) * at.query(tile); };
      return lanes.sum(term) * slope;
    }
  }

  template <class Tile, class Lanes>
  XGNN_INLINE Values<Lanes> message(const Tile& tile, const Operands<Lanes>& at) const {
    if constexpr (kKind == kDot) {
      if (edge) return at.value(tile) + at.edge(tile);
    }
    return at.value(tile);
  }

  // The dropout factor: 0 or `gain`. It comes from a hash of the seed, the edge and the head, so no
  // mask is stored.
  template <class Lanes>
  XGNN_INLINE PerHead<Lanes> dropout(const Lanes& lanes, int64_t id) const {
    if (!seed) return splat<PerHead<Lanes>>(1);
    const uint32_t of_edge = scrambled<uint32_t>(id ^ seed[0]) ^ seed[1];
    const auto bits = scrambled(lanes.head_numbers() * 0x9e3779b9u + of_edge) >> 8;
    return where(convert<T>(convert<int32_t>(bits)) < threshold, PerHead<Lanes>{},
                 splat<PerHead<Lanes>>(gain));
  }

  template <class Lanes>
  XGNN_INLINE void prefetch(const Lanes& lanes, const Edge& at) const {
    prefetch_keys(lanes, key, at.far);
    if (kKind != kDynamic) lanes.prefetch(value, at.far);
    prefetch_keys(lanes, edge, at.id);
  }
};

// Calls body(Attention<T, kind>) for the call's type and kind.
template <class Body>
void with_attention(const Call& call, const Graph& graph, Body body) {
  with_float(input(call, kKey), "key", [&](auto type) {
    using T = decltype(type);
    switch (choice(call, 0, "kind", kKinds)) {
      case kAdditive:
        return body(Attention<T, kAdditive>::of(call, graph));
      case kDynamic:
        return body(Attention<T, kDynamic>::of(call, graph));
      default:
        return body(Attention<T, kDot>::of(call, graph));
    }
  });
}

}  // namespace xgnn::XGNN_TARGET
