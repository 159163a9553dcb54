// Elementary functions of one CUDA thread's scalars.
#pragma once

#include "numbers.h"

namespace xgnn::XGNN_TARGET::math {

#define XGNN_FUNCTION(name)                                \
  XGNN_INLINE float name(float x) { return ::name##f(x); } \
  XGNN_INLINE double name(double x) { return ::name(x); }
XGNN_FUNCTION(exp)
XGNN_FUNCTION(expm1)
XGNN_FUNCTION(log)
XGNN_FUNCTION(log1p)
XGNN_FUNCTION(sqrt)
XGNN_FUNCTION(tanh)
XGNN_FUNCTION(erf)
#undef XGNN_FUNCTION

XGNN_INLINE float pow(float x, float y) { return ::powf(x, y); }
XGNN_INLINE double pow(double x, double y) { return ::pow(x, y); }

// exp(-|x|)
XGNN_INLINE float decay(float x) { return ::expf(-::fabsf(x)); }
XGNN_INLINE double decay(double x) { return ::exp(-::fabs(x)); }

// For x in [0, 1].
template <class A>
XGNN_INLINE A log1p_of_fraction(A x) {
  return log1p(x);
}

// The binary digits of 2 / pi, from 64 places before the point.
__device__ const uint64_t kTwoOverPi[] = {
    0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041,
    0xfe5163abdebbc561, 0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e,
    0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b,
    0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};

// An angle as whole quarter turns, and the rest in [-pi / 4, pi / 4].
template <class A>
struct Angle {
  int quarters;
  A rest;

  // `size` is at least 1/2. Only 192 bits of 2 / pi matter, since earlier ones add whole turns.
  XGNN_INLINE static Angle of(double size) {
    using Long = unsigned __int128;
    const uint64_t bits = bit_cast<uint64_t>(size), one = uint64_t{1} << 52;
    const uint64_t mantissa = (bits & (one - 1)) | one;
    const int first = static_cast<int>(bits >> 52) - 1013, shift = first % 64;
    const auto term = [&](int i) {
      const uint64_t* words = kTwoOverPi + first / 64 + i;
      return Long{mantissa} * (words[0] << shift | words[1] >> 1 >> (63 - shift));
    };
    const Long turns = (term(0) << 64) + term(1) + (term(2) >> 64), fraction = turns << 2;
    const A high = static_cast<int64_t>(fraction >> 64), low = static_cast<uint64_t>(fraction);
    return {static_cast<int>((turns + (Long{1} << 125)) >> 126),
            fused(low, A(0x1p-64), high) * A(0x1.921fb54442d18p-64)};
  }
};

// 1 - z / (n (n + 1)) + z^2 / (n (n + 1) (n + 2) (n + 3)) - ..., with kTerms terms after the 1.
template <int kN, int kTerms, class A>
XGNN_INLINE A alternating(A z) {
  if constexpr (kTerms == 0) {
    return 1;
  } else {
    return fused(z * A(-1.0 / (kN * (kN + 1))), alternating<kN + 2, kTerms - 1>(z), A(1));
  }
}

// sin(x + kQuarters * pi / 2), so sine<0> is sin and sine<1> is cos. CUDA's own functions keep an
// array in local memory for large angles, which `make cuda-check` forbids.
template <int kQuarters, class A>
XGNN_INLINE A sine(A x) {
  constexpr int kTerms = sizeof(A) == 8 ? 8 : 5;
  if (x - x != 0) return x - x;
  const bool is_small = x * x < A(0.6), is_mirrored = !is_small && x < 0;
  const Angle<A> angle = is_small ? Angle<A>{0, x} : Angle<A>::of(is_mirrored ? -x : x);
  const int quarters = angle.quarters + kQuarters + (is_mirrored && !kQuarters ? 2 : 0);
  const A r = angle.rest;
  const A size = quarters & 1 ? alternating<1, kTerms>(r * r) : r * alternating<2, kTerms>(r * r);
  return quarters & 2 ? -size : size;
}

}  // namespace xgnn::XGNN_TARGET::math
