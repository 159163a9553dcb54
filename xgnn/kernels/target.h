// Every .cu file is compiled once for each target: CUDA, and each SIMD level of the CPU. The build
// sets XGNN_TARGET, the namespace that keeps one target's symbols from another's.
#pragma once

#include <cstring>
#include <type_traits>
#include <utility>

#include "call.h"

#ifdef XGNN_CUDA
#include <cuda_runtime.h>
#define XGNN_INLINE __device__ __forceinline__
#define XGNN_INLINE_LAMBDA
#elif defined(XGNN_QUICK_BUILD)  // forced inlining is most of the time that a build takes
#define XGNN_INLINE inline
#define XGNN_INLINE_LAMBDA
#else
#define XGNN_INLINE inline __attribute__((always_inline))
// For a large lambda in an inner loop, which GCC would call, passing its vectors through memory.
#define XGNN_INLINE_LAMBDA __attribute__((always_inline))
#endif

namespace xgnn::XGNN_TARGET {

struct Float16 {
  uint16_t bits;
};
struct BFloat16 {
  uint16_t bits;
};

// The type in which stored values of type T are computed.
template <class T>
using Wide = std::conditional_t<sizeof(T) == 2, float, T>;

// An integer as large as A, so that a comparison of A can select among them.
template <class A>
using Integer = std::conditional_t<sizeof(A) == 8, int64_t, int32_t>;

template <class T>
constexpr DType kDType = std::is_same_v<T, Float16>    ? DType::kFloat16
                         : std::is_same_v<T, BFloat16> ? DType::kBFloat16
                         : std::is_same_v<T, float>    ? DType::kFloat32
                         : std::is_same_v<T, double>   ? DType::kFloat64
                         : std::is_same_v<T, int32_t>  ? DType::kInt32
                         : std::is_same_v<T, int64_t>  ? DType::kInt64
                                                       : DType::kOther;

// Calls body(T{}) for the T among Ts that `array` holds.
template <class... Ts, class Body>
void with_type(const Array& array, const char* name, Body body) {
  require(array, name);
  if (!((array.dtype == kDType<Ts> && (body(Ts{}), true)) || ...)) {
    reject("%s has dtype %s, which this kernel does not take", name, name_of(array.dtype));
  }
}

template <class Body>
void with_float(const Array& array, const char* name, Body body) {
  with_type<float, double>(array, name, body);
}

template <class Body>
void with_number(const Array& array, const char* name, Body body) {
  with_type<float, double, Float16, BFloat16, int32_t, int64_t>(array, name, body);
}

template <class T>
T* optional(const Array& array, const char* name, int64_t rows, int64_t features = 1) {
  return static_cast<T*>(data_of(array, name, kDType<T>, rows, features));
}

template <class T>
T* required(const Array& array, const char* name, int64_t rows, int64_t features = 1) {
  require(array, name);
  return optional<T>(array, name, rows, features);
}

template <class T>
XGNN_INLINE T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
XGNN_INLINE T greater(T a, T b) {
  return a < b ? b : a;
}

template <class To, class From>
XGNN_INLINE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

}  // namespace xgnn::XGNN_TARGET
