// A few registers treated as one value. An element is a scalar under CUDA and a SIMD vector on the
// CPU; the same expression serves both.
//
// The build stops the compiler from contracting a * b + c into one instruction, and code calls
// `fused` where it wants that. A backward pass can then recompute a forward value bit for bit.
#pragma once

#include "target.h"

#ifdef XGNN_CUDA
#include "cuda/numbers.h"
#else
#include "cpu/numbers.h"
#endif

namespace xgnn::XGNN_TARGET {

template <class E, int K>
struct Pack {
  using Element = E;
  static constexpr int kParts = K;
  E part[K];
};

template <class Make, int... Ks>
XGNN_INLINE auto generate(Make make, std::integer_sequence<int, Ks...>) {
  using First = std::integral_constant<int, 0>;
  return Pack<decltype(make(First{})), sizeof...(Ks)>{{make(std::integral_constant<int, Ks>{})...}};
}

// The pack of make(0) .. make(K - 1), where the argument is a compile-time constant.
template <int K, class Make>
XGNN_INLINE auto generate(Make make) {
  return generate(make, std::make_integer_sequence<int, K>{});
}

template <class P, class Scalar>
XGNN_INLINE P splat(Scalar value) {
  return generate<P::kParts>([&](int) { return broadcast<typename P::Element>(value); });
}

#define XGNN_OPERATOR(op)                                                           \
  template <class E, int K>                                                         \
  XGNN_INLINE auto operator op(const Pack<E, K>& a, const Pack<E, K>& b) {          \
    return generate<K>([&](int k) { return a.part[k] op b.part[k]; });              \
  }                                                                                 \
  template <class E, int K, class S, class = std::enable_if_t<std::is_scalar_v<S>>> \
  XGNN_INLINE auto operator op(const Pack<E, K>& a, S b) {                          \
    return a op splat<Pack<E, K>>(b);                                               \
  }
XGNN_OPERATOR(+)
XGNN_OPERATOR(-)
XGNN_OPERATOR(*)
XGNN_OPERATOR(/)
XGNN_OPERATOR(<)
XGNN_OPERATOR(>)
XGNN_OPERATOR(==)
XGNN_OPERATOR(!=)
XGNN_OPERATOR(^)
XGNN_OPERATOR(>>)
#undef XGNN_OPERATOR

template <class Mask, class E, int K>
XGNN_INLINE Pack<E, K> where(const Pack<Mask, K>& mask, const Pack<E, K>& a, const Pack<E, K>& b) {
  return generate<K>([&](int k) -> E { return mask.part[k] ? a.part[k] : b.part[k]; });
}

template <class Mask, int K>
XGNN_INLINE bool any(const Pack<Mask, K>& mask) {
  Mask merged = mask.part[0];
  generate<K>([&](int k) { return merged |= mask.part[k]; });
  return any(merged);
}

// a * b + c, rounded once where the processor can.
template <class E, int K>
XGNN_INLINE Pack<E, K> fused(const Pack<E, K>& a, const Pack<E, K>& b, const Pack<E, K>& c) {
  return generate<K>([&](int k) { return fused(a.part[k], b.part[k], c.part[k]); });
}

// The maximum, or with kLeast the minimum. A tie keeps `ours`, and a NaN in either gives NaN.
template <bool kLeast, class E, int K>
XGNN_INLINE Pack<E, K> extreme(const Pack<E, K>& ours, const Pack<E, K>& theirs) {
  return generate<K>([&](int k) { return extreme<kLeast>(ours.part[k], theirs.part[k]); });
}

// exp(a) for a < 88 or NaN. Results below the smallest normal number may be 0.
template <class E, int K>
XGNN_INLINE Pack<E, K> exponential(const Pack<E, K>& a) {
  return generate<K>([&](int k) { return exponential(a.part[k]); });
}

template <class A, class E, int K>
XGNN_INLINE auto convert(const Pack<E, K>& a) {
  return generate<K>([&](int k) { return convert<A>(a.part[k]); });
}

}  // namespace xgnn::XGNN_TARGET
