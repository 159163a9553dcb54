// Arithmetic on SIMD vectors and on scalars, in the vector extensions of GCC and Clang.
#pragma once

#include <math.h>

#include "../target.h"

#if defined(__AVX2__)
#include <immintrin.h>
#elif defined(__SSE2__)
#include <xmmintrin.h>
#endif

namespace xgnn::XGNN_TARGET {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif

template <class A, int V>
struct VectorOf {
  typedef A type __attribute__((vector_size(V * sizeof(A))));
};
template <class A>
struct VectorOf<A, 1> {
  using type = A;
};

// V values of type A. One value is a plain scalar.
template <class A, int V>
using Vector = typename VectorOf<A, V>::type;

template <class E>
XGNN_INLINE auto lane(E vector, int index) {
  if constexpr (std::is_scalar_v<E>) {
    return vector;
  } else {
    return +vector[index];
  }
}

template <class E>
using Scalar = decltype(lane(E{}, 0));

template <class E>
constexpr int kLength = sizeof(E) / sizeof(Scalar<E>);

// The compiler removes a subtraction of zero. It must keep an addition, which turns -0 into +0.
template <class E, class S>
XGNN_INLINE E broadcast(S value) {
  return static_cast<Scalar<E>>(value) - E{};
}

template <class A, int V, class E>
XGNN_INLINE Vector<A, V> convert(E vector) {
  if constexpr (V == 1) {
    return static_cast<A>(vector);
  } else {
    return __builtin_convertvector(vector, Vector<A, V>);
  }
}

template <class A, class E>
XGNN_INLINE auto convert(E vector) {
  return convert<A, kLength<E>>(vector);
}

template <class A, int... Is>
XGNN_INLINE Vector<A, sizeof...(Is)> iota(std::integer_sequence<int, Is...>) {
  return Vector<A, sizeof...(Is)>{Is...};
}

template <class A, int V>
XGNN_INLINE Vector<A, V> iota() {
  return iota<A>(std::make_integer_sequence<int, V>{});
}

template <class E, class Place, int... Is>
XGNN_INLINE auto shuffled(E a, E b, Place, std::integer_sequence<int, Is...>) {
#if __has_builtin(__builtin_shufflevector)
  if constexpr (sizeof...(Is) > 1) {
    return __builtin_shufflevector(a, b, Place{}(Is)...);
  } else
#endif
  {
    auto at = [&](int i) { return lane(i < kLength<E> ? a : b, i % kLength<E>); };
    return Vector<Scalar<E>, sizeof...(Is)>{at(Place{}(Is))...};
  }
}

// V lanes of a followed by b: place(0), place(1), ..., for a lambda that captures nothing.
template <int V, class E, class Place>
XGNN_INLINE auto shuffled(E a, E b, Place place) {
  return shuffled(a, b, place, std::make_integer_sequence<int, V>{});
}

// V lanes of a followed by b: kFirst, kFirst + kStep, ..., each kRepeat times.
template <int V, int kFirst, int kStep = 1, int kRepeat = 1, class E>
XGNN_INLINE auto pick(E a, E b) {
  return shuffled<V>(a, b, [](int i) { return kFirst + i / kRepeat * kStep; });
}

template <class E>
XGNN_INLINE Scalar<E> total(E vector) {
  if constexpr (kLength<E> == 1) {
    return vector;
  } else {
    constexpr int kHalf = kLength<E> / 2;
    return total(pick<kHalf, 0>(vector, vector) + pick<kHalf, kHalf>(vector, vector));
  }
}

// Whether a comparison holds in any lane.
template <class Mask>
XGNN_INLINE bool any(Mask mask) {
#ifdef __AVX2__
  if constexpr (sizeof mask == 32) return _mm256_movemask_ps(bit_cast<__m256>(mask));
#endif
#ifdef __SSE2__
  if constexpr (sizeof mask == 16) return _mm_movemask_ps(bit_cast<__m128>(mask));
#endif
  return total(mask) != 0;
}

// The greater of the two, or with kLeast the lesser; `ours` in a tie, and NaN if either is.
template <bool kLeast, class E>
XGNN_INLINE E extreme(E ours, E theirs) {
  E ordered = (kLeast ? theirs < ours : theirs > ours) ? theirs : ours;
#ifdef __AVX2__  // GCC does not find these instructions by itself
  if constexpr (std::is_same_v<E, Vector<float, 8>>) {
    ordered = kLeast ? _mm256_min_ps(theirs, ours) : _mm256_max_ps(theirs, ours);
  }
#endif
  if constexpr (std::is_scalar_v<E>) {
    return theirs != theirs ? theirs : ordered;
  } else {
    // A mask of all ones is itself a NaN, and OR-ing it in costs less than a select.
    auto is_nan = theirs != theirs;
    return bit_cast<E>(bit_cast<decltype(is_nan)>(ordered) | is_nan);
  }
}

template <class E>
XGNN_INLINE E fused(E a, E b, E c) {
#ifdef __AVX512F__
  if constexpr (std::is_same_v<E, Vector<float, 16>>) return _mm512_fmadd_ps(a, b, c);
#endif
#ifdef __AVX2__
  if constexpr (std::is_same_v<E, Vector<float, 8>>) return _mm256_fmadd_ps(a, b, c);
  if constexpr (std::is_same_v<E, Vector<float, 4>>) return _mm_fmadd_ps(a, b, c);
  if constexpr (std::is_same_v<E, float>) return __builtin_fmaf(a, b, c);
#endif
  return a * b + c;
}

// exp(x) = 2^n exp(r), with n = round(x / ln 2), and exp(r) from its series. About 1 ulp.
template <class E>
XGNN_INLINE E exponential(E x) {
  if constexpr (std::is_same_v<E, double>) {
    return exp(x);
  } else if constexpr (std::is_same_v<Scalar<E>, double>) {
    for (int i = 0; i < kLength<E>; ++i) x[i] = exp(x[i]);
    return x;
  } else {
    auto constant = [](float value) { return broadcast<E>(value); };
    // Adding 1.5 * 2^23 rounds to an integer and leaves it, with the exponent's bias, in the low
    // bits.
    const E shift = constant(0x1.8p23f + 127);
    const E shifted = fused(x, constant(1.44269504f), shift);
    const E n = shifted - shift;
    // ln 2 in two parts, of which the first times n is exact.
    const E r = fused(n, constant(-0x1.7f7d1cp-20f), fused(n, constant(-0x1.62e4p-1f), x));
    // In pairs of terms, which do not wait for one another.
    const E square = r * r;
    const E low = fused(constant(1.f / 6), r, constant(0.5f));
    const E middle = fused(constant(1.f / 120), r, constant(1.f / 24));
    const E high = fused(constant(1.f / 5040), r, constant(1.f / 720));
    const E rest = fused(fused(fused(high, square, middle), square, low), square, r);
    const E power = bit_cast<E>(bit_cast<Vector<uint32_t, kLength<E>>>(shifted) << 23);
    return x < -87.f ? E{} : fused(rest, power, power);
  }
}

// Reads V stored values, of any alignment, in the type that they are computed in.
template <int V, class T>
XGNN_INLINE Vector<Wide<T>, V> read(const T* address) {
  Vector<std::conditional_t<sizeof(T) == 2, uint16_t, T>, V> raw;
  memcpy(&raw, address, sizeof raw);
  if constexpr (sizeof(T) != 2) {
    return raw;
  } else {
    using Floats = Vector<float, V>;
    using Bits = Vector<uint32_t, V>;
    const Bits bits = convert<uint32_t, V>(raw);
    if constexpr (std::is_same_v<T, BFloat16>) return bit_cast<Floats>(bits << 16);
#ifdef __AVX512F__
    if constexpr (V == 16) return _mm512_maskz_cvtph_ps(0xffff, bit_cast<__m256i>(raw));
#endif
#ifdef __AVX2__
    if constexpr (V == 8) return _mm256_cvtph_ps(bit_cast<__m128i>(raw));
#endif
    // The multiplication moves the exponent's bias from 15 to 127 and normalises subnormals.
    const Bits magnitude = (bits & 0x7fffu) << 13;
    const Bits finite = bit_cast<Bits>(bit_cast<Floats>(magnitude) * 0x1p112f);
    const Bits value = magnitude >= (0x7c00u << 13) ? magnitude | 0x7f800000u : finite;
    return bit_cast<Floats>(value | (bits & 0x8000u) << 16);
  }
}

// Stores values as T, rounding to nearest even.
template <class T, class E>
XGNN_INLINE void write(T* address, E values) {
  constexpr int V = kLength<E>;
  if constexpr (sizeof(T) != 2) {
    const auto stored = convert<T>(values);
    memcpy(address, &stored, sizeof stored);
  } else {
    using Bits = Vector<uint32_t, V>;
    const Bits bits = bit_cast<Bits>(values), magnitude = bits & 0x7fffffffu;
    Bits rounded;
    if constexpr (std::is_same_v<T, BFloat16>) {
      rounded = (magnitude + 0x7fffu + (magnitude >> 16 & 1u)) >> 16;
    } else {
      // Below 2^-14, adding 0.5 makes the processor round to float16's subnormal spacing.
      const Bits tiny = bit_cast<Bits>(bit_cast<E>(magnitude) + 0.5f) - 0x3f000000u;
      rounded = (magnitude - (112u << 23) + 0xfffu + (magnitude >> 13 & 1u)) >> 13;
      rounded = magnitude < (113u << 23) ? tiny : rounded;
      rounded = magnitude >= (143u << 23) ? broadcast<Bits>(0x7c00u) : rounded;
    }
    rounded = magnitude > 0x7f800000u ? broadcast<Bits>(0x7fffu) : rounded;
    const auto stored = convert<uint16_t, V>(rounded | (bits >> 16 & 0x8000u));
    memcpy(address, &stored, sizeof stored);
  }
}

}  // namespace xgnn::XGNN_TARGET
