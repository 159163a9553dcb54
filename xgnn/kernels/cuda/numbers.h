// Arithmetic on one CUDA thread's scalars.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <math.h>

#include "../target.h"

namespace xgnn::XGNN_TARGET {

template <class E, class S>
XGNN_INLINE E broadcast(S value) {
  return static_cast<E>(value);
}

template <class A, class E>
XGNN_INLINE A convert(E value) {
  if constexpr (std::is_same_v<E, Float16>) {
    return __half2float(__ushort_as_half(value.bits));
  } else if constexpr (std::is_same_v<E, BFloat16>) {
    return __bfloat162float(__ushort_as_bfloat16(value.bits));
  } else if constexpr (std::is_same_v<A, Float16>) {
    return {__half_as_ushort(__float2half_rn(value))};
  } else if constexpr (std::is_same_v<A, BFloat16>) {
    return {__bfloat16_as_ushort(__float2bfloat16_rn(value))};
  } else {
    return static_cast<A>(value);
  }
}

template <class E>
XGNN_INLINE E fused(E a, E b, E c) {
  if constexpr (std::is_same_v<E, float>) {
    return fmaf(a, b, c);
  } else if constexpr (std::is_same_v<E, double>) {
    return fma(a, b, c);
  } else {
    return a * b + c;
  }
}

template <bool kLeast, class E>
XGNN_INLINE E extreme(E ours, E theirs) {
  return theirs != theirs ? theirs : (kLeast ? theirs < ours : theirs > ours) ? theirs : ours;
}

XGNN_INLINE float exponential(float x) { return expf(x); }
XGNN_INLINE double exponential(double x) { return exp(x); }

}  // namespace xgnn::XGNN_TARGET
