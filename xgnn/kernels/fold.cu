// The maximum, minimum or product of each target's messages src[s(e)] * edge[e], or the first edge
// that attains an extreme. See xgnn/core/primitives/fold.py.
#include "device.h"
#include "product.h"

namespace xgnn::XGNN_TARGET {
namespace {

enum Input { kSrc = kGraphInputs, kEdge };
enum Operation { kMax, kMin, kMul, kArgMax, kArgMin, kOperations };

template <class A>
constexpr A kHighest = std::is_integral_v<A> ? static_cast<A>(~0ull >> (65 - 8 * sizeof(A)))
                                             : static_cast<A>(__builtin_inf());

template <class T>
struct Messages : ProgramOf<T> {
  Product<T> product;
  int operation;
};

template <class T, int kForm>
struct Fold : InForm<Messages<T>, kForm> {
  static constexpr bool kHeads = false;
  const int32_t* rowptr;
  T* out;

  template <class Lanes>
  XGNN_INLINE Values<Lanes> start(const Lanes&) const {
    constexpr Wide<T> kTop = kHighest<Wide<T>>, kBottom = -kTop - std::is_integral_v<T>;
    return splat<Values<Lanes>>(this->operation == kMax   ? kBottom
                                : this->operation == kMin ? kTop
                                                          : 1);
  }

  template <class Lanes>
  XGNN_INLINE Values<Lanes> fetch(const Lanes& lanes, const Edge& at) const {
    return this->product.template at<kForm>(lanes, at);
  }

  template <class Lanes>
  XGNN_INLINE void prefetch(const Lanes& lanes, const Edge& at) const {
    this->product.template prefetch<kForm>(lanes, at);
  }

  template <class Lanes>
  XGNN_INLINE void add(const Lanes&, Values<Lanes>& result, const Values<Lanes>& next) const {
    if (this->operation == kMax) {
      result = extreme<false>(result, next);
    } else if (this->operation == kMin) {
      result = extreme<true>(result, next);
    } else {
      result = result * next;
    }
  }

  template <class Lanes>
  XGNN_INLINE void merge(const Lanes& lanes, Values<Lanes>& result,
                         const Values<Lanes>& later) const {
    add(lanes, result, later);
  }

  template <class Lanes>
  XGNN_INLINE void finish(const Lanes& lanes, const Values<Lanes>& result, int32_t row) const {
    const bool zero = rowptr[row] >= rowptr[row + 1] && this->operation != kMul;
    lanes.store(out, row, zero ? Values<Lanes>{} : result);
  }
};

// A grouping is stable, so the first winner of a walk is the first in the caller's order.
template <class T>
struct Locate : Messages<T> {
  int32_t* out;

  template <class Lanes>
  using Ids = typename Lanes::Ids;

  template <class Lanes>
  struct Best {
    Values<Lanes> value;
    Ids<Lanes> id;
  };

  template <class Lanes>
  XGNN_INLINE Best<Lanes> start(const Lanes&) const {
    return {{}, splat<Ids<Lanes>>(-1)};
  }

  template <class Lanes>
  XGNN_INLINE Best<Lanes> fetch(const Lanes& lanes, const Edge& at) const {
    return {this->product.at(lanes, at), splat<Ids<Lanes>>(at.id)};
  }

  template <class Lanes>
  XGNN_INLINE void prefetch(const Lanes& lanes, const Edge& at) const {
    this->product.prefetch(lanes, at);
  }

  template <class Lanes>
  XGNN_INLINE void add(const Lanes&, Best<Lanes>& best, const Best<Lanes>& next) const {
    const auto better =
        this->operation == kArgMax ? next.value > best.value : next.value < best.value;
    auto winner = [&](const auto& ours, const auto& theirs) {
      const auto ordered = where(next.value != next.value, theirs, where(better, theirs, ours));
      return where(best.id < 0, theirs, where(best.value != best.value, ours, ordered));
    };
    best = {winner(best.value, next.value), winner(best.id, next.id)};
  }

  template <class Lanes>
  XGNN_INLINE void merge(const Lanes& lanes, Best<Lanes>& best, const Best<Lanes>& later) const {
    add(lanes, best, later);
  }

  template <class Lanes>
  XGNN_INLINE void finish(const Lanes& lanes, const Best<Lanes>& best, int32_t row) const {
    lanes.store(out, row, best.id);
  }
};

}  // namespace

void fold(const Call& call, Device::Context& context) {
  Device device(context);
  const Array &src = input(call, kSrc), &edge = input(call, kEdge);
  with_number(src.rank >= 0 ? src : edge, "src or edge", [&](auto type) {
    using T = decltype(type);
    const Graph graph = graph_of(call);
    const int operation = choice(call, 0, "operation", kOperations);
    const MessageShape shape = MessageShape::of(output(call, 0), "the output",
                                                choice(call, 1, "edge_axes", 64), edge.rank >= 0);
    const Messages<T> messages{
        {shape.features},
        Product<T>::of(src, edge, Array{}, graph, shape.features, shape.per_head, false),
        operation};
    const Walk walk{false, src.rank >= 0, edge.rank >= 0 || operation >= kArgMax, false};
    const int64_t rows = graph.by_target.num_rows, features = shape.features.total;
    if (operation >= kArgMax) {
      int32_t* out = required<int32_t>(output(call, 0), "the output", rows, features);
      device.rows(graph, walk, Locate<T>{messages, out});
    } else {
      T* out = required<T>(output(call, 0), "the output", rows, features);
      with_form<T, kFarRow>(messages.product.form(), [&](auto form) {
        device.rows(graph, walk,
                    Fold<T, decltype(form)::value>{{messages}, graph.by_target.rowptr, out});
      });
    }
  });
}

}  // namespace xgnn::XGNN_TARGET
