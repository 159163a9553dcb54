// Score, softmax and weighted sum in one pass over each target's edges. Nothing is stored for an
// edge: the backward pass gets each target's peak and reciprocal, and recomputes the rest.
#include "attention.h"
#include "device.h"
#include "normaliser.h"

namespace xgnn::XGNN_TARGET {
namespace {

template <class T, int kKind>
struct Attend : Attention<T, kKind> {
  T *out, *statistics;

  // `sum` weighs the messages so far by exp(score - peak), and is rescaled when the peak rises.
  template <class Lanes>
  struct State {
    Values<Lanes> sum;
    Normaliser<T, PerHead<Lanes>> normaliser;
  };

  template <class Lanes>
  XGNN_INLINE State<Lanes> start(const Lanes&) const {
    return {{}, Normaliser<T, PerHead<Lanes>>::empty()};
  }

  template <class Lanes>
  XGNN_INLINE auto fetch(const Lanes& lanes, const Edge& edge) const {
    return this->operands(lanes, {edge.far, edge.near, edge.id});
  }

  template <class Lanes, class Operands>
  XGNN_INLINE void add(const Lanes& lanes, State<Lanes>& state, const Operands& at) const {
    const PerHead<Lanes> score = this->score(lanes, at), dropout = this->dropout(lanes, at.id);
    if (state.normaliser.is_near(score)) {
      const PerHead<Lanes> weight = state.normaliser.add_near(score) * dropout;
      state.sum = fused(this->message(lanes, at), lanes.spread(weight), state.sum);
    } else {
      const auto scales = state.normaliser.add(score);
      state.sum = fused(state.sum, lanes.spread(scales.earlier),
                        this->message(lanes, at) * lanes.spread(scales.later * dropout));
    }
  }

  template <class Lanes>
  XGNN_INLINE void merge(const Lanes& lanes, State<Lanes>& state, const State<Lanes>& later) const {
    const auto scales = state.normaliser.merge(later.normaliser);
    state.sum =
        fused(state.sum, lanes.spread(scales.earlier), later.sum * lanes.spread(scales.later));
  }

  template <class Lanes>
  XGNN_INLINE void finish(const Lanes& lanes, const State<Lanes>& state, int64_t row) const {
    const PerHead<Lanes> reciprocal = state.normaliser.reciprocal();
    lanes.store(out, row, state.sum * lanes.spread(reciprocal));
    lanes.store_heads(statistics, 2 * row, state.normaliser.peak);
    lanes.store_heads(statistics, 2 * row + 1, reciprocal);
  }
};

template <class T, int kKind>
void attend(const Call& call, Device& device, const Graph& graph,
            const Attention<T, kKind>& inputs) {
  const int32_t targets = graph.by_target.num_rows;
  T* out = required<T>(output(call, 0), "the output", targets, inputs.features.total);
  T* statistics = required<T>(output(call, 1), "statistics", targets, 2 * inputs.features.heads);
  device.rows(graph, inputs.walk(false), Attend<T, kKind>{inputs, out, statistics});
}

}  // namespace

void attention(const Call& call, Device::Context& context) {
  Device device(context);
  const Graph graph = graph_of(call);
  with_attention(call, graph, [&](const auto& inputs) { attend(call, device, graph, inputs); });
}

}  // namespace xgnn::XGNN_TARGET
