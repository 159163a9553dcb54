// One slot's gradient of  T = sum over edges e of  src[s(e)] * edge[e] * dst[d(e)].
// That is SpMM, its transpose, SDDMM, scatter or gather. See xgnn/core/primitives/contract.py.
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
      const Values<Lanes> own = message.at(lanes, at);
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
  Product<T> product;
  Gate<T> gate;
  const Wide<T>*near_norm, *far_norm;
  T* out;

  int form() const { return gate.best ? kAnyForm : product.form() | (far_norm ? kNorm : 0); }

  template <class P>
  XGNN_INLINE static P divided(const P& values, const Wide<T>* norm, int32_t row) {
    if constexpr (std::is_integral_v<T>) {
      return values;
    } else {
      return norm ? values / norm[row] : values;
    }
  }

  template <int kForm, class Lanes>
  XGNN_INLINE Values<Lanes> term(const Lanes& lanes, const Edge& at) const {
    const Values<Lanes> values = product.template at<kForm>(lanes, at);
    if constexpr (kForm == kAnyForm) return gate(lanes, at, values);
    return values;
  }

  template <int kForm, class Lanes>
  XGNN_INLINE void prefetch_term(const Lanes& lanes, const Edge& at) const {
    product.template prefetch<kForm>(lanes, at);
    if constexpr (kForm == kAnyForm) gate.prefetch(lanes, at);
  }
};

// Sums each row's terms.
template <class T, int kForm>
struct SumRows : InForm<Operands<T>, kForm> {
  static constexpr bool kLoops = !(kForm & (kEdgeRow | kWeight));

  // The weight and the norm stay apart, so that a GPU need not wait for them to fetch more.
  template <class Lanes>
  struct Term {
    Values<Lanes> values;
    PerHead<Lanes> weight;
    Wide<T> norm;
  };

  template <class Lanes>
  XGNN_INLINE Values<Lanes> start(const Lanes&) const {
    return {};
  }

  template <class Lanes>
  XGNN_INLINE Term<Lanes> fetch(const Lanes& lanes, const Edge& at) const {
    Term<Lanes> term{this->template term<kForm & ~kWeight>(lanes, at), splat<PerHead<Lanes>>(1), 1};
    if constexpr (kForm & kWeight) term.weight = lanes.load_heads(this->product.weight, at.id);
    if (has<kForm, kNorm>(this->far_norm)) term.norm = this->far_norm[at.far];
    return term;
  }

  template <class Lanes>
  XGNN_INLINE void add(const Lanes& lanes, Values<Lanes>& sum, const Term<Lanes>& term) const {
    if constexpr (kForm & (kWeight | kNorm | kAnyForm)) {
      const bool divides = !std::is_integral_v<T> && has<kForm, kNorm>(this->far_norm);
      sum = fused(term.values, lanes.spread(divides ? term.weight / term.norm : term.weight), sum);
    } else {
      sum = sum + term.values;
    }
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
    this->template prefetch_term<kForm>(lanes, at);
  }
};

// Writes each edge's term: whole, or summed over each head.
template <class T, bool kPerHead, int kForm>
struct WriteEdges : Operands<T> {
  static constexpr bool kHeads = kPerHead, kSumsHeads = kPerHead;

  bool whole_heads() const { return kPerHead; }

  template <class Lanes>
  XGNN_INLINE void write(const Lanes& lanes, const Edge& at) const {
    auto term = [&](const auto& tile) { return this->template term<kForm>(tile, at); };
    auto normalised = [&](const auto& values) {
      if constexpr (kForm != kAnyForm) return values;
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
    this->template prefetch_term<kForm>(lanes, at);
    if (has<kForm, kNearRow>(this->product.near)) lanes.prefetch(this->product.near, at.near);
  }
};

template <class T>
struct FillZeros {
  T* out;
  XGNN_INLINE void operator()(int64_t i) const { out[i] = T{}; }
};

template <class T>
void contract_as(const Call& call, Device& device) {
  const Graph graph = graph_of(call);
  const int slot = choice(call, 0, "out", 3);
  const int edge_axes = choice(call, 1, "edge_axes", 64);
  const bool loops = option(call, 2), by_source = slot == kToSrc;
  auto given = [&](int position) { return input(call, position).rank >= 0; };
  if (given(kSrc + slot)) reject("the slot of the output also holds an operand");

  const bool has_edge = slot == kToEdge || given(kEdge) || given(kGateEdge);
  if (loops && (has_edge || given(kBest))) reject("loops take no edge values and no gate");
  if ((by_source || given(kSrcNorm)) && !graph.by_source.rowptr) reject("by_source is missing");
  if (given(kBest) && !std::is_floating_point_v<T>) reject("a gate needs float32 or float64");
  if ((given(kSrcNorm) || given(kDstNorm)) && std::is_integral_v<T>) reject("a norm needs floats");
  const Array& full = slot != kToEdge ? output(call, 0)
                                      : input(call, given(kSrc)   ? kSrc
                                                    : given(kDst) ? kDst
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
    if (!per_head) return device.edges(graph, WriteEdges<T, false, kAnyForm>{operands});
    return with_form<T, kNearRow | kFarRow>(dst_norm ? kAnyForm : operands.form(), [&](auto form) {
      device.edges(graph, WriteEdges<T, true, decltype(form)::value>{operands});
    });
  }
  const Product<T>&product = operands.product, &gated = operands.gate.message;
  const Walk walk{by_source,
                  product.far || operands.far_norm || gated.far || (given(kBest) && by_source),
                  product.needs_id() || gated.needs_id(), loops};
  with_form<T, kFarRow, kFarRow | kNorm, kFarRow | kWeight, kEdgeRow>(
      operands.form(),
      [&](auto form) { device.rows(graph, walk, SumRows<T, decltype(form)::value>{operands}); });
}

}  // namespace

void contract(const Call& call, Device::Context& context) {
  Device device(context);
  with_number(output(call, 0), "the output",
              [&](auto type) { contract_as<decltype(type)>(call, device); });
}

}  // namespace xgnn::XGNN_TARGET
