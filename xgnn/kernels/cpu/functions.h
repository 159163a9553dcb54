// Elementary functions of SIMD vectors, to a few ulp over the whole range. A lane's result depends
// on that lane alone. float64 goes to the C library.
#pragma once

#include "numbers.h"

#ifdef __SSE2__
#include <xmmintrin.h>
#endif

namespace xgnn::XGNN_TARGET::math {

template <class E>
constexpr bool kIsDouble = sizeof(Scalar<E>) == 8;

template <class E>
using Bits = Vector<Integer<Scalar<E>>, kLength<E>>;

template <class E, class Function>
XGNN_INLINE E by_lane(E x, Function function) {
  for (int i = 0; i < kLength<E>; ++i) x[i] = function(x[i]);
  return x;
}

template <class E>
XGNN_INLINE Bits<E> sign_of(E x) {
  return bit_cast<Bits<E>>(x) & bit_cast<Bits<E>>(broadcast<E>(-0.0));
}

template <class E>
XGNN_INLINE E flipped(E x, Bits<E> sign) {
  return bit_cast<E>(bit_cast<Bits<E>>(x) ^ sign);
}

template <class E>
XGNN_INLINE E abs(E x) {
  return flipped(x, sign_of(x));
}

// NaN passes through both.
template <class E>
XGNN_INLINE E at_most(E x, float limit) {
  return broadcast<E>(limit) < x ? broadcast<E>(limit) : x;
}

template <class E>
XGNN_INLINE E at_least(E x, float limit) {
  return broadcast<E>(limit) > x ? broadcast<E>(limit) : x;
}

// The coefficients start with the highest power's.
template <class E, class... Rest>
XGNN_INLINE E polynomial(E x, float first, Rest... rest) {
  E sum = broadcast<E>(first);
  ((sum = fused(sum, x, broadcast<E>(rest))), ...);
  return sum;
}

template <class E>
XGNN_INLINE E power_of_two(Bits<E> exponent) {
  return bit_cast<E>((exponent + 127) << 23);
}

// ln 2 in two parts, of which the first times any exponent is exact.
constexpr float kLn2High = 0x1.62e4p-1f, kLn2Low = 0x1.7f7d1cp-20f;

// exp(x) = 2^exponent * (1 + rest)
template <class E>
struct Split {
  Bits<E> exponent;
  E rest;

  XGNN_INLINE explicit Split(E x) {
    // Adding 1.5 * 2^23 rounds to an integer, and leaves that in the low bits.
    const E shift = broadcast<E>(0x1.8p23f), shifted = fused(x, broadcast<E>(1.44269504f), shift);
    const E n = shifted - shift;
    const E r = fused(n, broadcast<E>(-kLn2Low), fused(n, broadcast<E>(-kLn2High), x));
    exponent = bit_cast<Bits<E>>(shifted) - bit_cast<Bits<E>>(shift);
    rest = fused(r * r, polynomial(r, 1.f / 5040, 1.f / 720, 1.f / 120, 1.f / 24, 1.f / 6, .5f), r);
  }
};

template <class E>
XGNN_INLINE E exp(E x) {
  if constexpr (kIsDouble<E>) {
    return by_lane(x, [](double value) { return ::exp(value); });
  } else {
    // A product that underflows is slow, so what must be 0 is not computed.
    const auto vanishes = x < -104.f;
    const Split<E> split(vanishes ? E{} : at_most(x, 89));
    // Two factors reach the subnormal numbers, and infinity.
    const Bits<E> half = split.exponent >> 1;
    const E first = power_of_two<E>(half), second = power_of_two<E>(split.exponent - half);
    return vanishes ? E{} : fused(split.rest, first, first) * second;
  }
}

// exp(-|x|), in fewer steps.
template <class E>
XGNN_INLINE E decay(E x) {
  if constexpr (kIsDouble<E>) {
    return exp(-abs(x));
  } else {
    const Split<E> split(at_least(-abs(x), -104));
    const E raised = power_of_two<E>(split.exponent + 32);
    return fused(split.rest, raised, raised) * (abs(x) < 104.f ? broadcast<E>(0x1p-32f) : E{});
  }
}

template <class E>
XGNN_INLINE E expm1(E x) {
  if constexpr (kIsDouble<E>) {
    return by_lane(x, [](double value) { return ::expm1(value); });
  } else {
    const Split<E> split(at_least(at_most(x, 89), -20));
    const E half = power_of_two<E>(split.exponent - 1);  // the whole power may overflow
    return abs(x) < 0x1p-25f ? x : fused(half, split.rest, half - .5f) * 2.f;
  }
}

// x = 2^n (1 + f), and log(1 + f) = 2 atanh(s) with s = f / (2 + f).
template <class E>
XGNN_INLINE E log(E x) {
  if constexpr (kIsDouble<E>) {
    return by_lane(x, [](double value) { return ::log(value); });
  } else {
    constexpr int32_t kRootOfHalf = 0x3f3504f3;
    const auto is_tiny = x < 0x1p-126f;
    const Bits<E> bits = bit_cast<Bits<E>>(is_tiny ? x * 0x1p23f : x) - kRootOfHalf;
    const E n = convert<float>(bits >> 23) - (is_tiny ? broadcast<E>(23) : E{});
    const E f = bit_cast<E>((bits & 0x7fffff) + kRootOfHalf) - 1.f, s = f / (f + 2.f), z = s * s;
    const E series = z * polynomial(z, 2.f / 9, 2.f / 7, 2.f / 5, 2.f / 3);
    const E small = fused(s, series - f, n * kLn2Low) + f;
    const E finite = x < INFINITY ? fused(n, broadcast<E>(kLn2High), small) : x;
    return x > 0.f ? finite : x == 0.f ? broadcast<E>(-INFINITY) : broadcast<E>(NAN);
  }
}

template <class E>
XGNN_INLINE E log1p(E x) {
  if constexpr (kIsDouble<E>) {
    return by_lane(x, [](double value) { return ::log1p(value); });
  } else {
    const E sum = x + 1.f, lost = (x - (sum - 1.f)) / sum;  // by rounding the sum
    return sum == 1.f ? x : log(sum) + (lost == lost ? lost : E{});
  }
}

// For x in [0, 1], which needs no reduction.
template <class E>
XGNN_INLINE E log1p_of_fraction(E x) {
  if constexpr (kIsDouble<E>) {
    return log1p(x);
  } else {
    const E s = x / (x + 2.f), z = s * s;
    const E series =
        polynomial(z, 2.f / 15, 2.f / 13, 2.f / 11, 2.f / 9, 2.f / 7, 2.f / 5, 2.f / 3);
    return fused(s, fused(z, series, -x), x);
  }
}

template <class E>
XGNN_INLINE E sqrt(E x) {
#if defined(__AVX512F__)
  if constexpr (!kIsDouble<E>) return _mm512_maskz_sqrt_ps(0xffff, x);
#elif defined(__AVX2__)
  if constexpr (!kIsDouble<E>) return _mm256_sqrt_ps(x);
#elif defined(__SSE2__)
  if constexpr (!kIsDouble<E>) return _mm_sqrt_ps(x);
#endif
  return by_lane(x, [](Scalar<E> value) { return ::sqrt(value); });
}

template <class E>
XGNN_INLINE E tanh(E x) {
  if constexpr (kIsDouble<E>) {
    return by_lane(x, [](double value) { return ::tanh(value); });
  } else {
    const E grown = expm1(at_most(abs(x), 10) * 2.f);
    return flipped(grown / (grown + 2.f), sign_of(x));
  }
}

// Below 1, a fit of erf(x) / x - 1 in x^2. Above, a fit of log(erfc(x)) in x - 1.
template <class E>
XGNN_INLINE E erf(E x) {
  if constexpr (kIsDouble<E>) {
    return by_lane(x, [](double value) { return ::erf(value); });
  } else {
    const E size = at_most(abs(x), 4);
    const E near = polynomial(size * size, 7.87587487e-05f, -0.00080168643f, 0.00518908724f,
                              -0.0268542115f, 0.112835944f, -0.37612626f, 0.128379166f);
    const E far = polynomial(size - 1.f, 0.000165403704f, -0.00174326706f, 0.00976860989f,
                             -0.0414208584f, -0.843141258f, -2.63896441f, -1.84960556f);
    return flipped(size < 1.f ? fused(size, near, size) : 1.f - exponential(far), sign_of(x));
  }
}

// sin(x + kQuarters * pi / 2), so sine<0> is sin and sine<1> is cos. Whole quarter turns are taken
// off in float64, which keeps the digits near a zero.
template <int kQuarters, class E>
XGNN_INLINE E sine(E x) {
  const auto exact = [](double value) { return kQuarters ? ::cos(value) : ::sin(value); };
  if constexpr (kIsDouble<E>) {
    return by_lane(x, exact);
  } else {
    const E size = abs(x), shift = broadcast<E>(0x1.8p23f);
    const E shifted = fused(size, broadcast<E>(0.636619772f), shift);
    const auto n = convert<double>(shifted - shift);
    const E r =
        convert<float>(convert<double>(size) - n * 0x1.921fb544p0 - n * 0x1.0b4611a626331p-34);
    const E z = r * r;
    const E odd = fused(r * z, polynomial(z, 1.f / 362880, -1.f / 5040, 1.f / 120, -1.f / 6), r);
    const E even = polynomial(z, -1.f / 3628800, 1.f / 40320, -1.f / 720, 1.f / 24, -.5f, 1.f);
    const Bits<E> quarter = bit_cast<Bits<E>>(shifted) + kQuarters;
    E result = flipped((quarter & 1) != 0 ? even : odd, (quarter & 2) << 30);
    if constexpr (kQuarters == 0) result = flipped(result, sign_of(x));
    const Bits<E> is_large = size > 0x1p17f;
    if (__builtin_expect(total(is_large) != 0, 0)) result = is_large ? by_lane(x, exact) : result;
    return result;
  }
}

template <class E>
XGNN_INLINE E pow(E x, E y) {
  for (int i = 0; i < kLength<E>; ++i) x[i] = ::pow(x[i], y[i]);
  return x;
}

}  // namespace xgnn::XGNN_TARGET::math
