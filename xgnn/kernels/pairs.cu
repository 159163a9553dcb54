// The gradients of  T = sum over pairs p of  weight[p] * (x[s] * y[t] + x[t] * y[s]),
// where each edge stands for both of its directions. See xgnn/core/primitives/pairs.py.
#include "device.h"

namespace xgnn::XGNN_TARGET {
namespace {

enum Input { kX = kGraphInputs, kWeights, kY };

// Sums what the pairs send to one of their ends. The second end adds to the sums of the first.
template <class T>
struct SumEnd : ProgramOf<T> {
  static constexpr int kBatch = 4;
  static constexpr Reads kFar = Reads::kAlways;
  const T *x, *weight, *earlier;
  T* out;

  template <class Lanes>
  XGNN_INLINE Values<Lanes> start(const Lanes&) const {
    return {};
  }

  template <class Lanes>
  XGNN_INLINE Values<Lanes> fetch(const Lanes& lanes, const Edge& at) const {
    return lanes.load(x, at.far) * lanes.load(weight, at.id);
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
    lanes.store(out, row, earlier ? lanes.load(earlier, row) + sum : sum);
  }

  template <class Lanes>
  XGNN_INLINE void prefetch(const Lanes& lanes, const Edge& at) const {
    lanes.prefetch(x, at.far);
    lanes.prefetch(weight, at.id);
  }
};

template <class T>
struct WritePairs : ProgramOf<T> {
  const T *x, *y;
  T* out;

  template <class Lanes>
  XGNN_INLINE void write(const Lanes& lanes, const Edge& at) const {
    lanes.store(out, at.id,
                lanes.load(x, at.far) * lanes.load(y, at.near) +
                    lanes.load(x, at.near) * lanes.load(y, at.far));
  }

  template <class Lanes>
  XGNN_INLINE void pad(const Lanes& lanes, int32_t id) const {
    lanes.store(out, id, Values<Lanes>{});
  }

  template <class Lanes>
  XGNN_INLINE void prefetch(const Lanes& lanes, const Edge& at) const {
    lanes.prefetch(x, at.far);
    lanes.prefetch(y, at.far);
  }
};

}  // namespace

void pair_sum(const Call& call, Device::Context& context) {
  Device device(context);
  const Graph graph = graph_of(call);
  const int32_t nodes = graph.by_target.num_rows;
  if (!graph.by_source.rowptr || graph.by_source.num_rows != nodes) {
    reject("a graph of pairs needs the same nodes at both ends");
  }
  with_float(input(call, kX), "x", [&]<class T>(T) {
    const int64_t width = features_of(input(call, kX), "x", 0).total;
    const ProgramOf<T> base{{1, width, width}};
    const T* x = required<T>(input(call, kX), "x", nodes, width);
    const T* weight = optional<T>(input(call, kWeights), "weight", graph.num_edges, width);
    const T* y = optional<T>(input(call, kY), "y", nodes, width);
    if (!weight == !y) reject("exactly one of weight and y must be given");
    T* out = required<T>(output(call, 0), "the output", y ? graph.num_edges : nodes, width);
    if (y) return device.edges(graph, WritePairs<T>{base, x, y, out});
    // The tiles of a row may overlap, so the first sums cannot wait in the output.
    T* first = device.scratch<T>(nodes * width);
    device.rows(graph, {false, true, true, false}, SumEnd<T>{base, x, weight, nullptr, first});
    device.rows(graph, {true, true, true, false}, SumEnd<T>{base, x, weight, first, out});
  });
}

}  // namespace xgnn::XGNN_TARGET
