// The gradients of attention. With g the cotangent of the output, an edge from s to d has
//
//   weight  = exp(score - peak[d]) * reciprocal[d]
//   d score = weight * (dropout * <g[d], message> - <g[d], out[d]>)
//
// Both are recomputed in each of two passes, one over each target's edges and one over each
// source's, so that every sum has a fixed order and nothing is stored for an edge.
#include <limits>

#include "attention.h"
#include "device.h"

namespace xgnn::XGNN_TARGET {
namespace {

enum Input { kOut = kAttentionInputs, kStatistics, kCotangent };

// Puts a target's peak, reciprocal and <g, out> side by side, for the walk over sources.
template <class T>
struct Summarise : ProgramOf<T> {
  static constexpr bool kHeads = true, kSumsHeads = true;
  const T *out, *statistics, *cotangent;
  T* summary;

  bool whole_heads() const { return true; }

  template <class Lanes>
  XGNN_INLINE void write(const Lanes& lanes, const Edge& at) const {
    const int64_t row = at.id;
    auto term = [&](const auto& tile) { return tile.load(out, row) * tile.load(cotangent, row); };
    lanes.store_heads(summary, 3 * row, lanes.load_heads(statistics, 2 * row));
    lanes.store_heads(summary, 3 * row + 1, lanes.load_heads(statistics, 2 * row + 1));
    lanes.store_heads(summary, 3 * row + 2, lanes.sum(term));
  }

  template <class Lanes>
  XGNN_INLINE void pad(const Lanes&, int32_t) const {}
  template <class Lanes>
  XGNN_INLINE void prefetch(const Lanes&, const Edge&) const {}
};

// Fills the edges' gradient beforehand, since neither pass visits a padded edge, a replaced
// self-loop, or any edge of a spoiled graph.
template <class T>
struct FillUnvisited {
  T* d_edge;
  const int32_t* rowptr;

  XGNN_INLINE void operator()(int64_t i) const {
    d_edge[i] = is_spoiled(rowptr) ? std::numeric_limits<T>::quiet_NaN() : 0;
  }
};

// Each pass sums two gradients: one shaped like a key, and one like a value.
template <class T, int kKind>
struct Backward : Attention<T, kKind> {
  static constexpr bool kSumsHeads = true;
  static constexpr int kBatch = std::is_same_v<T, float> ? 2 : 1;  // more would crowd the registers
  const T *cotangent, *summary;

  template <class Lanes>
  using Keys = typename Attention<T, kKind>::template Keys<Lanes>;

  template <class Lanes>
  struct Sums {
    Values<Lanes> values;
    Keys<Lanes> keys;
  };

  template <class Lanes>
  struct Slopes {
    PerHead<Lanes> score, kept;  // the message's slope is g times the weight that dropout kept
    Keys<Lanes> argument;
  };

  template <class Lanes>
  struct Term : Attention<T, kKind>::template Operands<Lanes> {
    Fetched<T, Lanes> cotangent;
    Fetched<T, Lanes, true> peak, reciprocal, mean;  // the mean is <g, out>
  };

  template <class Lanes>
  XGNN_INLINE Term<Lanes> term(const Lanes& lanes, const Ends& at) const {
    auto of_target = [&](int k) {
      return Fetched<T, Lanes, true>::of(lanes, summary, 3 * int64_t{at.target} + k);
    };
    return {this->operands(lanes, at), Fetched<T, Lanes>::of(lanes, cotangent, at.target),
            of_target(0), of_target(1), of_target(2)};
  }

  template <class Lanes>
  XGNN_INLINE Slopes<Lanes> slopes(const Lanes& lanes, const Term<Lanes>& at) const {
    const PerHead<Lanes> weight =
        exponential(this->score(lanes, at) - at.peak(lanes)) * at.reciprocal(lanes);
    const PerHead<Lanes> dropout = this->dropout(lanes, at.id);
    const PerHead<Lanes> agreement = lanes.sum([&](const auto& tile) XGNN_INLINE_LAMBDA {
      return at.cotangent(tile) * this->message(tile, at);
    });
    Slopes<Lanes> slopes;
    slopes.score = weight * (dropout * agreement - at.mean(lanes));
    slopes.kept = weight * dropout;
    if constexpr (kKind == kAdditive) {
      slopes.argument = this->leaky(this->argument(lanes, at), slopes.score);
    } else if constexpr (kKind == kDynamic) {
      slopes.argument = this->leaky(this->argument(lanes, at),
                                    lanes.spread(slopes.score) * lanes.load(this->att, 0));
    } else {
      slopes.score = slopes.score * this->slope;
      slopes.argument = lanes.spread(slopes.score) * at.query(lanes);
    }
    return slopes;
  }

  template <class Lanes>
  XGNN_INLINE static Values<Lanes> plus_message(const Lanes& lanes, const Term<Lanes>& at,
                                                const Slopes<Lanes>& slopes,
                                                const Values<Lanes>& sum) {
    return fused(at.cotangent(lanes), lanes.spread(slopes.kept), sum);
  }

  template <class Lanes>
  XGNN_INLINE Sums<Lanes> start(const Lanes&) const {
    return {};
  }

  template <class Lanes>
  XGNN_INLINE void merge(const Lanes&, Sums<Lanes>& sums, const Sums<Lanes>& later) const {
    sums = {sums.values + later.values, sums.keys + later.keys};
  }
};

// The gradients of the queries, of `att` (each target's share), and of the edges' terms.
template <class T, int kKind>
struct ToTargets : Backward<T, kKind> {
  T *d_query, *d_att, *d_edge;

  template <class Lanes>
  using Sums = typename Backward<T, kKind>::template Sums<Lanes>;

  bool whole_heads() const { return kKind == kAdditive; }

  template <class Lanes>
  XGNN_INLINE auto fetch(const Lanes& lanes, const Edge& edge) const {
    return this->term(lanes, {edge.far, edge.near, edge.id});
  }

  template <class Lanes, class Term>
  XGNN_INLINE void add(const Lanes& lanes, Sums<Lanes>& sums, const Term& at) const {
    const auto slopes = this->slopes(lanes, at);
    if constexpr (kKind == kDot) {
      if (d_edge)
        lanes.store(d_edge, at.id, this->plus_message(lanes, at, slopes, slopes.argument));
      sums.keys = fused(lanes.spread(slopes.score), this->argument(lanes, at), sums.keys);
    } else {
      if (d_edge) this->store_keys(lanes, d_edge, at.id, slopes.argument);
      sums.keys = sums.keys + slopes.argument;
    }
    if constexpr (kKind == kDynamic) {
      const Values<Lanes> argument = this->argument(lanes, at);
      sums.values = fused(lanes.spread(slopes.score), this->leaky(argument, argument), sums.values);
    }
  }

  template <class Lanes>
  XGNN_INLINE void finish(const Lanes& lanes, const Sums<Lanes>& sums, int32_t row) const {
    if (d_query) this->store_keys(lanes, d_query, row, sums.keys);
    if (kKind == kDynamic) lanes.store(d_att, row, sums.values);
  }
};

// The gradients of the keys and of the values.
template <class T, int kKind>
struct ToSources : Backward<T, kKind> {
  T *d_key, *d_value;

  template <class Lanes>
  using Sums = typename Backward<T, kKind>::template Sums<Lanes>;

  template <class Lanes>
  XGNN_INLINE auto fetch(const Lanes& lanes, const Edge& edge) const {
    return this->term(lanes, {edge.near, edge.far, edge.id});
  }

  template <class Lanes, class Term>
  XGNN_INLINE void add(const Lanes& lanes, Sums<Lanes>& sums, const Term& at) const {
    const auto slopes = this->slopes(lanes, at);
    if constexpr (kKind == kDynamic) {
      // The key is the value.
      sums.keys = sums.keys + this->plus_message(lanes, at, slopes, slopes.argument);
    } else {
      sums = {this->plus_message(lanes, at, slopes, sums.values), sums.keys + slopes.argument};
    }
  }

  template <class Lanes>
  XGNN_INLINE void finish(const Lanes& lanes, const Sums<Lanes>& sums, int32_t row) const {
    this->store_keys(lanes, d_key, row, sums.keys);
    if (kKind != kDynamic) lanes.store(d_value, row, sums.values);
  }

  template <class Lanes>
  XGNN_INLINE void prefetch(const Lanes& lanes, const Edge& at) const {
    lanes.prefetch(this->cotangent, at.far);
    lanes.prefetch_heads(this->summary, 3 * int64_t{at.far});
    lanes.prefetch_heads(this->summary, 3 * int64_t{at.far} + 2);
    this->prefetch_keys(lanes, this->query, at.far);
    this->prefetch_keys(lanes, this->edge, at.id);
  }
};

template <class T, int kKind>
void differentiate(const Call& call, Device& device, const Graph& graph,
                   const Attention<T, kKind>& inputs) {
  const int32_t sources = graph.by_source.num_rows, targets = graph.by_target.num_rows;
  const Features features = inputs.features;
  const int64_t size = inputs.key_size;
  // The output for a gradient that is not computed is empty.
  auto result = [&](int position, const char* name, bool computed, int64_t rows, int64_t values) {
    T* data = required<T>(output(call, position), name, computed ? rows : 0, computed ? values : 1);
    return computed ? data : nullptr;
  };
  T* d_key = result(0, "the key's gradient", true, sources, size);
  T* d_query = result(1, "the query's gradient", inputs.query, targets, size);
  T* d_value = result(2, "the value's gradient", kKind != kDynamic, sources, features.total);
  T* d_edge = result(3, "the edge's gradient", inputs.edge, inputs.edge_rows, size);
  T* d_att = result(4, "att's gradient", kKind == kDynamic, targets, size);

  const Summarise<T> summarise{
      {features},
      required<T>(input(call, kOut), "out", targets, features.total),
      required<T>(input(call, kStatistics), "statistics", targets, 2 * features.heads),
      required<T>(input(call, kCotangent), "cotangent", targets, features.total),
      device.scratch<T>(3 * features.heads * targets)};
  device.edges(one_edge_each(targets), summarise);
  const FillUnvisited<T> fill{d_edge, graph.by_target.rowptr};
  if (d_edge) device.each(inputs.edge_rows * size, fill, 1);

  const Backward<T, kKind> backward{inputs, summarise.cotangent, summarise.summary};
  device.rows(graph, inputs.walk(false), ToTargets<T, kKind>{backward, d_query, d_att, d_edge});
  device.rows(graph, inputs.walk(true), ToSources<T, kKind>{backward, d_key, d_value});
}

}  // namespace

void attention_gradient(const Call& call, Device::Context& context) {
  Device device(context);
  const Graph graph = graph_of(call);
  with_attention(call, graph,
                 [&](const auto& inputs) { differentiate(call, device, graph, inputs); });
}

}  // namespace xgnn::XGNN_TARGET
