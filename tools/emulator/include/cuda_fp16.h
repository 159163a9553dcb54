// Stand-in for CUDA's float16: storage and conversions, with no arithmetic.
#pragma once

#include "emulator_device.h"

struct __half {
  unsigned short bits;
};

inline __half __ushort_as_half(unsigned short bits) { return {bits}; }
inline unsigned short __half_as_ushort(__half value) { return value.bits; }

inline float __half2float(__half value) {
  return static_cast<float>(std::bit_cast<_Float16>(value.bits));
}

inline __half __float2half_rn(float value) {
  if (value != value) return {0x7FFF};  // CUDA keeps neither the sign nor the payload of a NaN.
  return {std::bit_cast<unsigned short>(static_cast<_Float16>(value))};
}
