// One slot's gradient of  T = sum over edges e of  src[s(e)] * edge[e] * dst[d(e)].
// That is SpMM, its transpose, SDDMM, scatter or gather. See xgnn/core/primitives/contract.py.
#include "device.h"
#include "sums.h"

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

// Writes each edge's term: whole, or summed over each head.
template <class T, bool kPerHead>
struct WriteEdges : Operands<T> {
  static constexpr bool kHeads = kPerHead, kSumsHeads = kPerHead;

  bool whole_heads() const { return kPerHead; }

  template <class Lanes>
  XGNN_INLINE void write(const Lanes& lanes, const Edge& at) const {
    auto term = [&](const auto& tile) { return this->template term<kAnyForm>(tile, at); };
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
    this->template prefetch_term<kAnyForm>(lanes, at);
    if (this->product.near) lanes.prefetch(this->product.near, at.near);
  }
};

// The common case of `WriteEdges`: for each head, the dot product of the rows at an edge's two
// ends.
template <class T>
struct WriteDots : WriteEdges<T, true> {
  static constexpr bool kHolds = true;
  static constexpr Reads kFar = Reads::kAlways;

  template <class Lanes>
  XGNN_INLINE Held<T, Lanes> hold(const Lanes& lanes, int32_t target) const {
    return {this->product.near, target, lanes.load(this->product.near, target)};
  }

  template <class Lanes>
  XGNN_INLINE void write(const Lanes& lanes, const Edge& at, const Held<T, Lanes>& near) const {
    auto term = [&](const auto& tile) { return tile.load(this->product.far, at.far) * near(tile); };
    lanes.store_heads(this->out, at.id, lanes.sum(term));
  }

  template <class Lanes>
  XGNN_INLINE void prefetch(const Lanes& lanes, const Edge& at) const {
    lanes.prefetch_summed(this->product.far, at.far);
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
    if (!per_head) return device.edges(graph, WriteEdges<T, false>{operands});
    return with_form<T, kNearRow | kFarRow>(dst_norm ? kAnyForm : operands.form(), [&](auto form) {
      if constexpr (form == kAnyForm) {
        device.edges(graph, WriteEdges<T, true>{operands});
      } else {
        device.edges(graph, WriteDots<T>{{operands}});
      }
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
