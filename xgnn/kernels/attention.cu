// Score, softmax and weighted sum in one pass over each target's edges. Nothing is stored for an
// edge. The backward pass recomputes each weight from two numbers of its target: the *peak* score,
// and the *reciprocal* of the softmax's denominator.
#include "attention.h"
#include "device.h"
#include "normaliser.h"

namespace xgnn::XGNN_TARGET {
namespace {

// On a CPU a weight may be as large as exp(kSlack), so the sums are divided by kHeadroom. They then
// overflow no sooner than the plain sum of the values. Dividing by a power of two is exact for
// normal numbers.
#ifdef XGNN_CUDA
constexpr float kHeadroom = 1;
#else
constexpr float kHeadroom = 4096;
static_assert(Normaliser<float, Pack<float, 1>>::kSlack <= 8);
#endif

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
    const PerHead<Lanes> score = this->score(lanes, at);
    const PerHead<Lanes> gain = this->dropout(lanes, at.id) * (1 / kHeadroom);
    if (state.normaliser.is_near(score)) {
      const PerHead<Lanes> weight = state.normaliser.add_near(score) * gain;
      state.sum = fused(this->message(lanes, at), lanes.spread(weight), state.sum);
    } else {
      const auto scales = state.normaliser.add(score);
      state.sum = fused(state.sum, lanes.spread(scales.earlier),
                        this->message(lanes, at) * lanes.spread(scales.later * gain));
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
    lanes.store(out, row, state.sum * lanes.spread(reciprocal * kHeadroom));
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
