// The terms of a product of source, edge and target values, and the row program that sums them.
#pragma once

#include "device.h"
#include "product.h"

namespace xgnn::XGNN_TARGET {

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
  static constexpr bool kLoops = !(kForm & (kEdgeRow | kWeight)), kStreams = kForm == kEdgeRow;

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

}  // namespace xgnn::XGNN_TARGET
