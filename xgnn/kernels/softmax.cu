// Softmax over each target's edges, and its gradient. Each is a pass over rows that leaves a few
// numbers for every target, then a pass over the edges in the caller's order.
//
// The gradient reuses the weights, so 16-bit scores are widened before they get here.
#include "device.h"
#include "normaliser.h"

namespace xgnn::XGNN_TARGET {
namespace {

template <class T>
struct PerEdge : ProgramOf<T> {
  static constexpr Reads kFar = Reads::kNever;
  const T* values;
  T* out;

  static PerEdge of(const Call& call, const Graph& graph, const char* name) {
    const Array& array = input(call, kGraphInputs);
    const Features features = features_of(array, name, 0);
    return {{features},
            required<T>(array, name, graph.num_edges, features.total),
            required<T>(output(call, 0), "the output", graph.num_edges, features.total)};
  }

  template <class Lanes>
  XGNN_INLINE void pad(const Lanes& lanes, int32_t id) const {
    lanes.store(out, id, Values<Lanes>{});
  }

  template <class Lanes>
  XGNN_INLINE void prefetch(const Lanes& lanes, const Edge& at) const {
    lanes.prefetch(values, at.id);
  }
};

// out[e] = exp(score[e] - peak[d]) * reciprocal[d]
template <class T>
struct Softmax : PerEdge<T> {
  static constexpr int kBatch = 4;
  T *peaks, *reciprocals;

  template <class Lanes>
  using State = Normaliser<T, Values<Lanes>>;

  template <class Lanes>
  XGNN_INLINE State<Lanes> start(const Lanes&) const {
    return State<Lanes>::empty();
  }

  template <class Lanes>
  XGNN_INLINE Values<Lanes> fetch(const Lanes& lanes, const Edge& at) const {
    return lanes.load(this->values, at.id);
  }

  template <class Lanes>
  XGNN_INLINE void add(const Lanes&, State<Lanes>& state, const Values<Lanes>& score) const {
    state.add(score);
  }

  template <class Lanes>
  XGNN_INLINE void merge(const Lanes&, State<Lanes>& state, const State<Lanes>& later) const {
    state.merge(later);
  }

  template <class Lanes>
  XGNN_INLINE void finish(const Lanes& lanes, const State<Lanes>& state, int32_t row) const {
    lanes.store(peaks, row, state.peak);
    lanes.store(reciprocals, row, state.reciprocal());
  }

  template <class Lanes>
  XGNN_INLINE void write(const Lanes& lanes, const Edge& at) const {
    const Values<Lanes> weight = exponential(fetch(lanes, at) - lanes.load(peaks, at.near));
    lanes.store(this->out, at.id, weight * lanes.load(reciprocals, at.near));
  }
};

// out[e] = weight[e] * (cotangent[e] - mean[d]), where mean[d] sums weight * cotangent over d.
template <class T>
struct SoftmaxGradient : PerEdge<T> {
  static constexpr int kBatch = 2;
  const T* cotangent;
  T* means;

  template <class Lanes>
  XGNN_INLINE Values<Lanes> start(const Lanes&) const {
    return {};
  }

  template <class Lanes>
  XGNN_INLINE Values<Lanes> fetch(const Lanes& lanes, const Edge& at) const {
    return lanes.load(this->values, at.id) * lanes.load(cotangent, at.id);
  }

  template <class Lanes>
  XGNN_INLINE void add(const Lanes&, Values<Lanes>& sum, const Values<Lanes>& term) const {
    sum = sum + term;
  }

  template <class Lanes>
  XGNN_INLINE void merge(const Lanes&, Values<Lanes>& sum, const Values<Lanes>& later) const {
    sum = sum + later;
  }

  template <class Lanes>
  XGNN_INLINE void finish(const Lanes& lanes, const Values<Lanes>& sum, int32_t row) const {
    lanes.store(means, row, sum);
  }

  template <class Lanes>
  XGNN_INLINE void write(const Lanes& lanes, const Edge& at) const {
    const Values<Lanes> centred = lanes.load(cotangent, at.id) - lanes.load(means, at.near);
    lanes.store(this->out, at.id, lanes.load(this->values, at.id) * centred);
  }
};

template <class Program>
void run_both(Device& device, Graph graph, const Program& program) {
  graph.by_source = {};  // the sources play no part, so they need not be read
  device.rows(graph, {false, false, true, false}, program);
  device.edges(graph, program);
}

}  // namespace

void softmax(const Call& call, Device::Context& context) {
  Device device(context);
  with_float(input(call, kGraphInputs), "scores", [&](auto type) {
    using T = decltype(type);
    const Graph graph = graph_of(call);
    const auto scores = PerEdge<T>::of(call, graph, "scores");
    const int64_t size = graph.by_target.num_rows * scores.features.total;
    run_both(device, graph, Softmax<T>{scores, device.scratch<T>(size), device.scratch<T>(size)});
  });
}

void softmax_gradient(const Call& call, Device::Context& context) {
  Device device(context);
  with_float(input(call, kGraphInputs), "weights", [&](auto type) {
    using T = decltype(type);
    const Graph graph = graph_of(call);
    const auto weights = PerEdge<T>::of(call, graph, "weights");
    const int64_t features = weights.features.total;
    const T* cotangent =
        required<T>(input(call, kGraphInputs + 1), "cotangent", graph.num_edges, features);
    T* means = device.scratch<T>(graph.by_target.num_rows * features);
    run_both(device, graph, SoftmaxGradient<T>{weights, cotangent, means});
  });
}

}  // namespace xgnn::XGNN_TARGET
