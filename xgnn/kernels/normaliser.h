// The denominator of a softmax, built up one score at a time without overflow.
#pragma once

#include "pack.h"

namespace xgnn::XGNN_TARGET {

// The scores so far add up to  total * exp(peak).
template <class A, class P>
struct Normaliser {
  static constexpr int kSlack = 8;  // how far a score may be above the peak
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

  // Whether a score is at most kSlack above the peak, and so may be added without moving the peak.
  // That spares most edges the rescaling. A GPU always rescales, since its threads would diverge on
  // this test.
  XGNN_INLINE bool is_near([[maybe_unused]] const P& score) const {
#ifdef XGNN_CUDA
    return false;
#else
    return __builtin_expect(!any(score - peak > kSlack), 1);
#endif
  }

  // Returns the score's weight.
  XGNN_INLINE P add_near(const P& score) {
    const P weight = exponential(score - peak);
    total = total + weight;
    return weight;
  }

  // 1 / total; 0 if nothing has weight, and NaN if a score is +inf.
  XGNN_INLINE P reciprocal() const {
    return where(total == 0, P{}, splat<P>(1) / total) + (peak - peak);
  }
};

}  // namespace xgnn::XGNN_TARGET
