// What nvcc gives device code: qualifiers, vector types, built-in variables and intrinsics.
// Reached through cuda_runtime.h.
#pragma once

#include <math.h>
#include <string.h>

#include <bit>
#include <cstdint>
#include <type_traits>

#define __global__
#define __device__
#define __host__
#define __grid_constant__
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))

// Blocks run one after another on one host thread, so one copy serves them all. Being thread-local
// gathers the arrays in a segment that can be told from other statics; GCC ignores a section
// attribute inside a template.
#define __shared__ thread_local

// An attribute is all that fits in this place, so the bound is stored as one NOP per warp at the
// kernel's entry, where the launch counts them. Clang takes no template-dependent count.
#if defined(__x86_64__) && !defined(__clang__)
#define __launch_bounds__(threads, ...) \
  __attribute__((patchable_function_entry(((threads) + 31) / 32, 0)))
#else
#define __launch_bounds__(...)
#endif

struct uint3 {
  unsigned x, y, z;
};
struct alignas(8) uint2 {
  unsigned x, y;
};
struct alignas(16) uint4 {
  unsigned x, y, z, w;
};
struct alignas(16) float4 {
  float x, y, z, w;
};
struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

inline uint4 make_uint4(unsigned x, unsigned y, unsigned z, unsigned w) { return {x, y, z, w}; }

#pragma GCC visibility push(hidden)

// The scheduler sets these before it resumes a thread.
extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;
inline constexpr int warpSize = 32;

namespace emulator {

// Tells collectives apart. A return address would not: compilers duplicate and merge calls.
struct Site {
  const char* file;
  int line;
  Site(const char* file = __builtin_FILE(), int line = __builtin_LINE()) : file(file), line(line) {}
};

enum class Collective { kSyncWarp, kBallot, kShuffle, kShuffleUp, kShuffleDown, kShuffleXor };

void sync_block(Site site);
uint64_t meet(Collective kind, unsigned mask, uint64_t value, unsigned operand, int width,
              Site site);
void load_read_only(void* value, const void* address, size_t bytes);
uint64_t atomic_add(void* address, uint64_t value, size_t bytes);
uint64_t atomic_or(unsigned long long* address, uint64_t bits);

// Narrow integers are promoted, as by CUDA's overloads.
template <class T>
__forceinline__ auto shuffle(Collective kind, unsigned mask, T value, unsigned operand, int width,
                             Site site) {
  static_assert(std::is_arithmetic_v<T>, "CUDA shuffles only numbers");
  using Value = decltype(+value);
  using Bits = std::conditional_t<sizeof(Value) == 8, uint64_t, uint32_t>;
  const uint64_t result = meet(kind, mask, std::bit_cast<Bits>(+value), operand, width, site);
  return std::bit_cast<Value>(static_cast<Bits>(result));
}

}  // namespace emulator

#pragma GCC visibility pop

__forceinline__ void __syncthreads(emulator::Site site = {}) { emulator::sync_block(site); }

__forceinline__ void __syncwarp(unsigned mask = ~0u, emulator::Site site = {}) {
  emulator::meet(emulator::Collective::kSyncWarp, mask, 0, 0, warpSize, site);
}

__forceinline__ unsigned __ballot_sync(unsigned mask, int predicate, emulator::Site site = {}) {
  return static_cast<unsigned>(
      emulator::meet(emulator::Collective::kBallot, mask, predicate != 0, 0, warpSize, site));
}

__forceinline__ int __any_sync(unsigned mask, int predicate, emulator::Site site = {}) {
  return __ballot_sync(mask, predicate, site) != 0;
}

__forceinline__ int __all_sync(unsigned mask, int predicate, emulator::Site site = {}) {
  return __ballot_sync(mask, predicate, site) == mask;
}

template <class T>
__forceinline__ auto __shfl_sync(unsigned mask, T value, int lane, int width = warpSize,
                                 emulator::Site site = {}) {
  return emulator::shuffle(emulator::Collective::kShuffle, mask, value, lane, width, site);
}

template <class T>
__forceinline__ auto __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = warpSize,
                                    emulator::Site site = {}) {
  return emulator::shuffle(emulator::Collective::kShuffleUp, mask, value, delta, width, site);
}

template <class T>
__forceinline__ auto __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = warpSize,
                                      emulator::Site site = {}) {
  return emulator::shuffle(emulator::Collective::kShuffleDown, mask, value, delta, width, site);
}

template <class T>
__forceinline__ auto __shfl_xor_sync(unsigned mask, T value, int lane_mask, int width = warpSize,
                                     emulator::Site site = {}) {
  return emulator::shuffle(emulator::Collective::kShuffleXor, mask, value, lane_mask, width, site);
}

template <class T>
__forceinline__ T __ldg(const T* address) {
  static_assert(sizeof(T) == alignof(T) && sizeof(T) <= 16, "__ldg is one aligned load");
  T value;
  emulator::load_read_only(&value, address, sizeof(T));
  return value;
}

// No float overload: the order of float atomics would change the result from run to run.
inline int atomicAdd(int* address, int value) {
  return static_cast<int>(emulator::atomic_add(address, value, sizeof(value)));
}
inline unsigned atomicAdd(unsigned* address, unsigned value) {
  return static_cast<unsigned>(emulator::atomic_add(address, value, sizeof(value)));
}
inline unsigned long long atomicAdd(unsigned long long* address, unsigned long long value) {
  return emulator::atomic_add(address, value, sizeof(value));
}

inline unsigned long long atomicOr(unsigned long long* address, unsigned long long bits) {
  return emulator::atomic_or(address, bits);
}

inline int __popcll(unsigned long long bits) { return std::popcount(bits); }
inline int __ffsll(long long bits) { return __builtin_ffsll(bits); }
inline int __popc(unsigned bits) { return std::popcount(bits); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline int __clz(int bits) { return std::countl_zero(static_cast<unsigned>(bits)); }
inline unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }
inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
