// The sinks that reduce each row's edges. A state has one part for each output, and each offers
//
//   empty<E>()             the state of no edges
//   of(a, b)               the state of one edge, from the sink's operands
//   merge(state, later)
#pragma once

#include "../normaliser.h"
#include "storage.h"

namespace xgnn::XGNN_TARGET {

struct RowSum {
  static constexpr int kParts = 1;

  template <class E>
  XGNN_INLINE static Pack<E, 1> empty() {
    return {};
  }

  template <class E, class A>
  XGNN_INLINE static Pack<E, 1> of(const A* a, const A*) {
    return {{get<E>(a)}};
  }

  template <class E>
  XGNN_INLINE static Pack<E, 1> merge(Pack<E, 1> state, Pack<E, 1> later) {
    return state + later;
  }
};

// The maximum, and how many edges reach it. A NaN is above every number.
struct RowMax {
  static constexpr int kParts = 2;

  template <class E>
  XGNN_INLINE static Pack<E, 2> empty() {
    return {{broadcast<E>(-INFINITY), E{}}};
  }

  template <class E, class A>
  XGNN_INLINE static Pack<E, 2> of(const A* a, const A*) {
    return {{get<E>(a), broadcast<E>(1)}};
  }

  template <class E>
  XGNN_INLINE static Pack<E, 2> merge(Pack<E, 2> state, Pack<E, 2> later) {
    const E best = state.part[0], next = later.part[0];
    const auto stays = (best >= next) | (best != best), joins = (next >= best) | (next != next);
    return {{stays ? best : next, (stays ? state.part[1] : E{}) + (joins ? later.part[1] : E{})}};
  }
};

// The peak, the sum of the weights, and the weighted sum of the values.
struct RowSoftmax {
  static constexpr int kParts = 3;

  template <class E>
  XGNN_INLINE static Pack<E, 3> empty() {
    using A = std::conditional_t<std::is_same_v<E, double> || std::is_same_v<E, Simd<double>>,
                                 double, float>;
    return {{Normaliser<A, Pack<E, 1>>::empty().peak.part[0], E{}, E{}}};
  }

  // A score of +inf has the weight exp(inf - inf).
  template <class E, class A>
  XGNN_INLINE static Pack<E, 3> of(const A* a, const A* b) {
    const E score = get<E>(a), weight = score == INFINITY ? broadcast<E>(NAN) : broadcast<E>(1);
    return {{score, weight, weight * get<E>(b)}};
  }

  template <class E>
  XGNN_INLINE static Pack<E, 3> merge(Pack<E, 3> state, Pack<E, 3> later) {
    using One = Pack<E, 1>;
    Normaliser<void, One> sum{{{state.part[0]}}, {{state.part[1]}}};
    const auto scales = sum.merge({{{later.part[0]}}, {{later.part[1]}}});
    const E value =
        fused(state.part[2], scales.earlier.part[0], later.part[2] * scales.later.part[0]);
    return {{sum.peak.part[0], sum.total.part[0], value}};
  }
};

template <class Body>
XGNN_INLINE void with_reduction(Op op, Body body) {
  if (op == Op::kSumRows) body(RowSum{});
  if (op == Op::kMaxRows) body(RowMax{});
  if (op == Op::kSoftmaxRows) body(RowSoftmax{});
}

// In memory, the parts of a state lie `width` apart.
template <int kParts, class E, class A>
XGNN_INLINE Pack<E, kParts> get_state(const A* address, int width) {
  return generate<kParts>([&](int k) XGNN_INLINE_LAMBDA { return get<E>(address + k * width); });
}

template <int kParts, class E, class A>
XGNN_INLINE void put_state(A* address, int width, const Pack<E, kParts>& state) {
  generate<kParts>([&](int k)
                       XGNN_INLINE_LAMBDA { return put(address + k * width, state.part[k]), 0; });
}

// Adds a tile's edges in order. A member keeps the same columns throughout, so none waits.
template <class Reduction, class A, class Team>
XGNN_ROUTINE void reduce_rows(const Team& team, const Plan<A>& plan, const Instruction step,
                              const TileEdges& tile, int count, const A* a, const A* b, A* state) {
  constexpr int kParts = Reduction::kParts;
  const auto lanes = all_lanes(team);
  const int width = step.width;
  for (int first = 0, last; first < count; first = last + 1) {
    for (last = first; last + 1 < count && tile.closes[last] == TileEdges::kGoesOn;) ++last;
    const bool opens = tile.opens[first];
    const int32_t closes = tile.closes[last];
    A* kept = closes < 0 ? state : plan.chunks + int64_t{closes} * plan.row_values + step.e;
    lanes.template each_few<A>(width, [&](auto i, auto zero, auto few) XGNN_INLINE_LAMBDA {
      using E = decltype(zero);
      constexpr int kFew = few(), kStep = sizeof(E) / sizeof(A);
      auto sums = generate<kFew>([&](int k) XGNN_INLINE_LAMBDA {
        return opens ? Reduction::template empty<E>()
                     : get_state<kParts, E>(state + i + k * kStep, width);
      });
      for (int t = first; t <= last; ++t) {
        sums = generate<kFew>([&](int k) XGNN_INLINE_LAMBDA {
          const auto at = t * width + i + k * kStep;
          return Reduction::merge(sums.part[k], Reduction::template of<E>(a + at, b + at));
        });
      }
      generate<kFew>([&](int k) XGNN_INLINE_LAMBDA {
        return put_state(kept + i + k * kStep, width, sums.part[k]), 0;
      });
    });
    for (int k = 0; k < kParts && closes == TileEdges::kEndsRow; ++k) {
      store_row(lanes, plan.buffers[step.out + k], tile.near[last], state + k * width, width);
    }
  }
}

// Writes a row that no single chunk has: an empty one, or a long one, whose chunks merge in order.
template <class Reduction, class A, class Lanes>
XGNN_ROUTINE void finish_row(const Lanes& lanes, const Plan<A>& plan, const Instruction& step,
                             int32_t row, int32_t begin, int32_t end) {
  constexpr int kParts = Reduction::kParts;
  const int width = step.width;
  const auto chunk = [&](int32_t position) {
    return plan.chunks + int64_t{slot_of(begin, position)} * plan.row_values + step.e;
  };
  if (begin >= end) {
    generate<kParts>([&](int k) {
      const A value = Reduction::template empty<A>().part[k];
      return fill_row(lanes, plan.buffers[step.out + k], row, value, width), 0;
    });
    return;
  }
  A* sums = chunk(begin);
  for (int32_t position = begin + kSweepChunk; position < end; position += kSweepChunk) {
    const A* later = chunk(position);
    lanes.template each<A>(width, [&](auto i, auto zero) {
      using E = decltype(zero);
      put_state(sums + i, width,
                Reduction::merge(get_state<kParts, E>(sums + i, width),
                                 get_state<kParts, E>(later + i, width)));
    });
  }
  for (int k = 0; k < kParts; ++k) {
    store_row(lanes, plan.buffers[step.out + k], row, sums + k * width, width);
  }
}

}  // namespace xgnn::XGNN_TARGET
