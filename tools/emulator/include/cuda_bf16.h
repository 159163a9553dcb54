// Stand-in for CUDA's bfloat16: storage and conversions, with no arithmetic.
#pragma once

#include "emulator_device.h"

struct __nv_bfloat16 {
  unsigned short bits;
};

inline __nv_bfloat16 __ushort_as_bfloat16(unsigned short bits) { return {bits}; }
inline unsigned short __bfloat16_as_ushort(__nv_bfloat16 value) { return value.bits; }

inline float __bfloat162float(__nv_bfloat16 value) {
  return __uint_as_float(unsigned{value.bits} << 16);
}

inline __nv_bfloat16 __float2bfloat16_rn(float value) {
  if (value != value) return {0x7FFF};  // CUDA keeps neither the sign nor the payload of a NaN.
  const unsigned bits = __float_as_uint(value);
  const unsigned odd = (bits >> 16) & 1;  // Ties go to the even neighbour.
  return {static_cast<unsigned short>((bits + 0x7FFF + odd) >> 16)};
}
