// The denominator of a softmax, built up one score at a time without overflow.
#pragma once

#include "pack.h"

namespace xgnn::XGNN_TARGET {

// The scores so far add up to  total * exp(peak).
template <class A, class P>
struct Normaliser {
  P peak, total;

  // The peak starts finite, so that a score of -inf gets weight 0 and not NaN.
  XGNN_INLINE static Normaliser empty() {
    return {splat<P>(sizeof(A) == 8 ? -0x1.fffffffffffffp1023 : -0x1.fffffep127), P{}};
  }

  // What to multiply the earlier and the later terms by, to bring them to the new peak.
  struct Scales {
    P earlier, later;
  };

  // One of the two scales is 1, so one exponential serves.
  XGNN_INLINE Scales merge(const Normaliser& later) {
    const auto rises = later.peak > peak;
    const P one = splat<P>(1),
            drop = exponential(where(rises, peak - later.peak, later.peak - peak));
    const Scales scales{where(rises, drop, one), where(rises, one, drop)};
    peak = where(rises, later.peak, peak);
    total = fused(total, scales.earlier, later.total * scales.later);
    return scales;
  }

  XGNN_INLINE Scales add(const P& score) { return merge({score, splat<P>(1)}); }

  // 1 / total; 0 if nothing has weight, and NaN if a score is +inf.
  XGNN_INLINE P reciprocal() const {
    return where(total == 0, P{}, splat<P>(1) / total) + (peak - peak);
  }
};

}  // namespace xgnn::XGNN_TARGET
