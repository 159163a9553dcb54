// One slot's gradient of  T = sum over edges e of  src[s(e)] * edge[e] * dst[d(e)].
// That is SpMM, its transpose, SDDMM, scatter or gather. See xgnn/primitives/contract.py.
#include "device.h"
#include "product.h"

namespace xgnn::XGNN_TARGET {
namespace {

enum Input {
  kSrc = kGraphInputs,
  kEdge,
  kDst,
  kSrcNorm,
  kDstNorm,
  kGateSrc,
  kGateEdge,
  kBest,
  kTies
};
enum Slot { kToSrc, kToEdge, kToDst };

// Lets through the messages that equal their target's maximum or minimum, shared among the ties.
template <class T>
struct Gate {
  Product<T> message;
  const T *best, *ties;  // by target; no gate without `best`
  bool target_is_far;

  template <class Lanes>
  XGNN_INLINE Values<Lanes> operator()(const Lanes& lanes, const Edge& at,
                                       Values<Lanes> values) const {
    // Narrower types are widened before they are gated, and integers have no derivative.
    if constexpr (std::is_floating_point_v<T>) {
      if (!best) return values;
      const int32_t target = target_is_far ? at.far : at.near;
      if (ties) values = values / lanes.load(ties, target);
      const Values<Lanes> own = message(lanes, at);
      // A NaN message made the result NaN, so it is a winner.
      return where(own == lanes.load(best, target), values,
                   where(own != own, values, Values<Lanes>{}));
    }
    return values;
  }

  template <class Lanes>
  XGNN_INLINE void prefetch(const Lanes& lanes, const Edge& at) const {
    if (!best) return;
    message.prefetch(lanes, at);
    if (target_is_far) lanes.prefetch(best, at.far);
    if (target_is_far && ties) lanes.prefetch(ties, at.far);
  }
};

template <class T>
struct Operands : ProgramOf<T> {
  static constexpr bool kHeads = true;
  Product<T> product;
  Gate<T> gate;
  const Wide<T>*near_norm, *far_norm;
  T* out;

  template <class P>
  XGNN_INLINE static P divided(const P& values, const Wide<T>* norm, int32_t row) {
    if constexpr (std::is_integral_v<T>) {
      return values;
    } else {
      return norm ? values / norm[row] : values;
    }
  }

  template <class Lanes>
  XGNN_INLINE void prefetch(const Lanes& lanes, const Edge& at) const {
    product.prefetch(lanes, at);
    gate.prefetch(lanes, at);
  }
};

// Sums each row's terms. The plain form has one operand with every feature, and no gate.
template <class T, bool kPlain>
struct SumRows : Operands<T> {
  static constexpr int kBatch = kPlain ? 4 : 1;
  static constexpr bool kLoops = true;

  template <class Lanes>
  struct Term {
    Values<Lanes> values;
    PerHead<Lanes> factor;
  };

  template <class Lanes>
  XGNN_INLINE Values<Lanes> start(const Lanes&) const {
    return {};
  }

  template <class Lanes>
  XGNN_INLINE Term<Lanes> fetch(const Lanes& lanes, const Edge& at) const {
    const Product<T>& product = this->product;
    Term<Lanes> term{{}, splat<PerHead<Lanes>>(1)};
    if constexpr (kPlain) {
      term.values = lanes.load(operand(), product.far ? at.far : at.id);
      if (product.weight) term.factor = lanes.load_heads(product.weight, at.id);
    } else {
      term.values = this->gate(lanes, at, product(lanes, at));
    }
    term.factor = this->divided(term.factor, this->far_norm, at.far);
    return term;
  }

  template <class Lanes>
  XGNN_INLINE void add(const Lanes& lanes, Values<Lanes>& sum, const Term<Lanes>& term) const {
    sum = fused(term.values, lanes.spread(term.factor), sum);
  }

  template <class Lanes>
  XGNN_INLINE void merge(const Lanes&, Values<Lanes>& sum, const Values<Lanes>& later) const {
    sum = sum + later;
  }

  template <class Lanes>
  XGNN_INLINE void finish(const Lanes& lanes, const Values<Lanes>& sum, int32_t row) const {
    lanes.store(this->out, row, this->divided(sum, this->near_norm, row));
  }

  template <class Lanes>
  XGNN_INLINE void prefetch(const Lanes& lanes, const Edge& at) const {
    if constexpr (kPlain) {
      lanes.prefetch(operand(), this->product.far ? at.far : at.id);
      if (this->product.weight) lanes.prefetch_heads(this->product.weight, at.id);
    } else {
      Operands<T>::prefetch(lanes, at);
    }
  }

  XGNN_INLINE const T* operand() const {
    return this->product.far ? this->product.far : this->product.edge;
  }
};

// Writes each edge's term: whole, or summed over each head.
template <class T, bool kPerHead>
struct WriteEdges : Operands<T> {
  static constexpr bool kHeads = kPerHead;

  bool whole_heads() const { return kPerHead; }

  template <class Lanes>
  XGNN_INLINE void write(const Lanes& lanes, const Edge& at) const {
    auto term = [&](const Lanes& tile) { return this->gate(tile, at, this->product(tile, at)); };
    auto normalised = [&](const auto& values) {
      return this->divided(this->divided(values, this->far_norm, at.far), this->near_norm, at.near);
    };
    if constexpr (kPerHead) {
      lanes.store_heads(this->out, at.id, normalised(lanes.sum(term)));
    } else {
      lanes.store(this->out, at.id, normalised(term(lanes)));
    }
  }

  template <class Lanes>
  XGNN_INLINE void pad(const Lanes& lanes, int32_t id) const {
    if constexpr (kPerHead) {
      lanes.store_heads(this->out, id, PerHead<Lanes>{});
    } else {
      lanes.store(this->out, id, Values<Lanes>{});
    }
  }

  template <class Lanes>
  XGNN_INLINE void prefetch(const Lanes& lanes, const Edge& at) const {
    Operands<T>::prefetch(lanes, at);
    if (this->product.near) lanes.prefetch(this->product.near, at.near);
  }
};

template <class T>
void contract_as(const Call& call, Device& device) {
  const Graph graph = graph_of(call);
  const int slot = choice(call, 0, "out", 3);
  const int edge_axes = choice(call, 1, "edge_axes", 64);
  const bool loops = option(call, 2), by_source = slot == kToSrc;
  auto has = [&](int position) { return input(call, position).rank >= 0; };
  if (has(kSrc + slot)) reject("the slot of the output also holds an operand");

  const bool has_edge = slot == kToEdge || has(kEdge) || has(kGateEdge);
  if (loops && (has_edge || has(kBest))) reject("loops take no edge values and no gate");
  if ((by_source || has(kSrcNorm)) && !graph.by_source.rowptr) reject("by_source is missing");
  if (has(kBest) && !std::is_floating_point_v<T>) reject("a gate needs float32 or float64");
  if ((has(kSrcNorm) || has(kDstNorm)) && std::is_integral_v<T>) reject("a norm needs floats");
  const Array& full = slot != kToEdge ? output(call, 0)
                                      : input(call, has(kSrc)   ? kSrc
                                                    : has(kDst) ? kDst
                                                                : kBest);
  const auto [features, per_head] = MessageShape::of(full, "src or dst", edge_axes, has_edge);

  const int32_t num_sources = graph.by_source.num_rows, num_targets = graph.by_target.num_rows;
  const auto* src_norm = optional<Wide<T>>(input(call, kSrcNorm), "src_norm", num_sources);
  const auto* dst_norm = optional<Wide<T>>(input(call, kDstNorm), "dst_norm", num_targets);
  const int64_t out_rows = by_source ? num_sources : slot == kToDst ? num_targets : graph.num_edges;
  const int64_t out_features = slot == kToEdge && per_head ? features.heads : features.total;
  const Operands<T> operands{
      {features},
      Product<T>::of(input(call, kSrc), input(call, kEdge), input(call, kDst), graph, features,
                     per_head, by_source),
      {Product<T>::of(input(call, kGateSrc), input(call, kGateEdge), Array{}, graph, features,
                      per_head, by_source),
       optional<T>(input(call, kBest), "best", num_targets, features.total),
       optional<T>(input(call, kTies), "ties", num_targets, features.total), by_source},
      by_source ? src_norm : dst_norm,
      by_source ? dst_norm : src_norm,
      required<T>(output(call, 0), "the output", out_rows, out_features)};

  if (slot == kToEdge) {
    if (features.width == 0)
      return device.each(out_rows * out_features, FillZeros<T>{operands.out});
    if (per_head) return device.edges(graph, WriteEdges<T, true>{operands});
    return device.edges(graph, WriteEdges<T, false>{operands});
  }
  const Product<T>&product = operands.product, &gated = operands.gate.message;
  const Walk walk{by_source,
                  product.far || operands.far_norm || gated.far || (has(kBest) && by_source),
                  product.needs_id() || gated.needs_id(), loops};
  if (!has(kBest) && !product.far != !product.edge) {
    return device.rows(graph, walk, SumRows<T, true>{operands});
  }
  device.rows(graph, walk, SumRows<T, false>{operands});
}

}  // namespace

void contract(const Call& call, Device::Context& context) {
  Device device(context);
  with_number(output(call, 0), "the output",
              [&](auto type) { contract_as<decltype(type)>(call, device); });
}

}  // namespace xgnn::XGNN_TARGET
