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
  static constexpr int kBatch = 4, kStatistics = 2;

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
    if (state.is_near(score)) {
      state.add_near(score);
    } else {
      state.add(score);
    }
  }

  template <class Lanes>
  XGNN_INLINE void merge(const Lanes&, State<Lanes>& state, const State<Lanes>& later) const {
    state.merge(later);
  }

  template <class Lanes>
  XGNN_INLINE Pack<Values<Lanes>, 2> conclude(const Lanes&, const State<Lanes>& state) const {
    return {{state.peak, state.reciprocal()}};
  }

  template <class Lanes>
  XGNN_INLINE void write(const Lanes& lanes, const Edge& at,
                         const Pack<Values<Lanes>, 2>& statistics) const {
    const auto& [peak, reciprocal] = statistics.part;
    lanes.store(this->out, at.id, exponential(fetch(lanes, at) - peak) * reciprocal);
  }
};

// out[e] = weight[e] * (cotangent[e] - mean[d]), where mean[d] sums weight * cotangent over d.
template <class T>
struct SoftmaxGradient : PerEdge<T> {
  static constexpr int kBatch = 2, kStatistics = 1;
  const T* cotangent;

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
  XGNN_INLINE Pack<Values<Lanes>, 1> conclude(const Lanes&, const Values<Lanes>& sum) const {
    return {{sum}};
  }

  template <class Lanes>
  XGNN_INLINE void write(const Lanes& lanes, const Edge& at,
                         const Pack<Values<Lanes>, 1>& mean) const {
    const Values<Lanes> centred = lanes.load(cotangent, at.id) - mean.part[0];
    lanes.store(this->out, at.id, lanes.load(this->values, at.id) * centred);
  }

  template <class Lanes>
  XGNN_INLINE void prefetch(const Lanes& lanes, const Edge& at) const {
    PerEdge<T>::prefetch(lanes, at);
    lanes.prefetch(cotangent, at.id);
  }
};

// Runs a program in two passes, between which each target's statistics are kept in memory.
template <class Program>
struct TwoPasses : Program {
  static constexpr int kCount = Program::kStatistics;
  Pack<typename Program::Stored*, kCount> kept;

  template <class Lanes, class State>
  XGNN_INLINE void finish(const Lanes& lanes, const State& state, int32_t row) const {
    const auto statistics = this->conclude(lanes, state);
    generate<kCount>([&](int k) { return lanes.store(kept.part[k], row, statistics.part[k]), 0; });
  }

  template <class Lanes>
  XGNN_INLINE void write(const Lanes& lanes, const Edge& at) const {
    auto load = [&](int k) { return lanes.load(kept.part[k], at.near); };
    Program::write(lanes, at, generate<kCount>(load));
  }
};

template <class Program>
void run_both(Device& device, Graph graph, const Program& program) {
  graph.by_source = {};  // the sources play no part, so they need not be read
  const Walk walk{false, false, true, false};
  if (device.rows_with_edges(graph, walk, program)) return;
  TwoPasses<Program> passes{program};
  for (auto& array : passes.kept.part) {
    array =
        device.scratch<typename Program::Stored>(graph.by_target.num_rows * program.features.total);
  }
  device.rows(graph, walk, passes);
  device.edges(graph, passes);
}

}  // namespace

void softmax(const Call& call, Device::Context& context) {
  Device device(context);
  with_float(input(call, kGraphInputs), "scores", [&](auto type) {
    using T = decltype(type);
    const Graph graph = graph_of(call);
    run_both(device, graph, Softmax<T>{PerEdge<T>::of(call, graph, "scores")});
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
    run_both(device, graph, SoftmaxGradient<T>{weights, cotangent});
  });
}

}  // namespace xgnn::XGNN_TARGET
