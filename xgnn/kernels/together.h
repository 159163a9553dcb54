// The values that one thread tests together: a SIMD vector on a CPU, and a single one on a GPU.
#pragma once

#include "target.h"

#ifndef XGNN_CUDA
#include "cpu/numbers.h"
#endif

namespace xgnn::XGNN_TARGET {

#ifdef XGNN_CUDA

template <class T>
using Together = T;

template <class T>
XGNN_INLINE T together(const T* values) {
  return *values;
}

XGNN_INLINE uint32_t bits_of(bool holds) { return holds; }

#else

template <class T>
using Together = Vector<T, (kVectorBytes < 32 ? kVectorBytes : 32) / sizeof(T)>;

template <class T>
XGNN_INLINE Together<T> together(const T* values) {
  Together<T> loaded;
  memcpy(&loaded, values, sizeof loaded);
  return loaded;
}

// A bit for each lane in which a comparison holds.
template <class Mask>
XGNN_INLINE uint32_t bits_of(Mask holds) {
#ifdef __AVX2__
  if constexpr (kLength<Mask> == 4) return _mm256_movemask_pd(bit_cast<__m256d>(holds));
  return _mm256_movemask_ps(bit_cast<__m256>(holds));
#else
  uint32_t bits = 0;
  for (int lane = 0; lane < kLength<Mask>; ++lane) bits |= holds[lane] & 1 << lane;
  return bits;
#endif
}

#endif

}  // namespace xgnn::XGNN_TARGET
