// The calls that -fsanitize=thread,alignment,bounds plants in the .cu files. No sanitizer runtime
// is linked: these stand in for it, hidden so that nothing else in the process binds to them.
#include <cstring>

#include "access.h"
#include "device_memory.h"
#include "host.h"
#include "scheduler.h"

namespace emulator {
namespace {

// The launch code in a .cu file is instrumented too. Page protection is what watches that.
inline void observe(const void* address, size_t bytes, Access access) {
  if (Fiber::is_running()) check_access({address_of(address), bytes}, access);
}

// The layouts below are the compiler's, the same in GCC and Clang.
struct SourceLocation {
  const char* file;
  uint32_t line;
  uint32_t column;
};

struct TypeDescriptor {
  uint16_t kind;
  uint16_t info;
  char first_letter;

  const char* name() const { return &first_letter; }
};

struct AlignmentCheck {
  SourceLocation location;
  const TypeDescriptor* type;
  unsigned char log_alignment;
};

struct BoundsCheck {
  SourceLocation location;
  const TypeDescriptor* array_type;
};

}  // namespace

extern "C" {

void __tsan_init() {}
void __tsan_func_entry(void*) {}
void __tsan_func_exit() {}
void __tsan_vptr_update(void*, void*) {}
void __tsan_vptr_read(void*) {}

#define EMULATOR_ACCESS_HOOKS(prefix, bytes)                                          \
  void prefix##read##bytes(void* address) { observe(address, bytes, Access::kRead); } \
  void prefix##write##bytes(void* address) { observe(address, bytes, Access::kWrite); }
EMULATOR_ACCESS_HOOKS(__tsan_, 1)
EMULATOR_ACCESS_HOOKS(__tsan_, 2)
EMULATOR_ACCESS_HOOKS(__tsan_, 4)
EMULATOR_ACCESS_HOOKS(__tsan_, 8)
EMULATOR_ACCESS_HOOKS(__tsan_, 16)
EMULATOR_ACCESS_HOOKS(__tsan_unaligned_, 2)
EMULATOR_ACCESS_HOOKS(__tsan_unaligned_, 4)
EMULATOR_ACCESS_HOOKS(__tsan_unaligned_, 8)
EMULATOR_ACCESS_HOOKS(__tsan_unaligned_, 16)

// To CUDA, a volatile access is a relaxed atomic one.
void __tsan_volatile_read4(void* address) { observe(address, 4, Access::kAtomic); }
void __tsan_volatile_write4(void* address) { observe(address, 4, Access::kAtomic); }

void __tsan_read_range(void* address, size_t bytes) { observe(address, bytes, Access::kRead); }
void __tsan_write_range(void* address, size_t bytes) { observe(address, bytes, Access::kWrite); }

// Clang copies and clears structs through these three.
void* __tsan_memmove(void* to, const void* from, size_t bytes) {
  observe(from, bytes, Access::kRead);
  observe(to, bytes, Access::kWrite);
  return std::memmove(to, from, bytes);
}
void* __tsan_memcpy(void* to, const void* from, size_t bytes) {
  return __tsan_memmove(to, from, bytes);
}
void* __tsan_memset(void* to, int value, size_t bytes) {
  observe(to, bytes, Access::kWrite);
  return std::memset(to, value, bytes);
}

// Host code needs these for the guard of a local static, and for plain use of std::atomic.
#define EMULATOR_ATOMIC_HOOKS(bits)                                                             \
  uint##bits##_t __tsan_atomic##bits##_load(const uint##bits##_t* address, int) {               \
    return __atomic_load_n(address, __ATOMIC_SEQ_CST);                                          \
  }                                                                                             \
  void __tsan_atomic##bits##_store(uint##bits##_t* address, uint##bits##_t value, int) {        \
    __atomic_store_n(address, value, __ATOMIC_SEQ_CST);                                         \
  }                                                                                             \
  uint##bits##_t __tsan_atomic##bits##_fetch_add(uint##bits##_t* address, uint##bits##_t value, \
                                                 int) {                                         \
    return __atomic_fetch_add(address, value, __ATOMIC_SEQ_CST);                                \
  }
EMULATOR_ATOMIC_HOOKS(8)
EMULATOR_ATOMIC_HOOKS(32)
EMULATOR_ATOMIC_HOOKS(64)

// Alignment comes from the type, as it does for nvcc. A size would not tell uint4 from two longs.
void __ubsan_handle_type_mismatch_v1(const AlignmentCheck* check, uintptr_t address) {
  const auto [file, line, column] = check->location;
  const char* type = check->type->name();
  if (!Fiber::is_running()) return record_fault("misaligned: %s at %s:%u", type, file, line);
  abandon(cudaErrorMisalignedAddress,
          "misaligned: %s at %s:%u needs %d bytes, but is %zu past that", type, file, line,
          1 << check->log_alignment, address % (1u << check->log_alignment));
}

// Shared and local arrays lie side by side, so only the index can show an overrun.
void __ubsan_handle_out_of_bounds(const BoundsCheck* check, uintptr_t index) {
  const auto [file, line, column] = check->location;
  const char* type = check->array_type->name();
  const int value = static_cast<int>(index);
  if (!Fiber::is_running()) {
    return record_fault("stray index: %d in %s at %s:%u", value, type, file, line);
  }
  abandon(cudaErrorIllegalAddress, "stray index: %d in %s at %s:%u", value, type, file, line);
}

}  // extern "C"
}  // namespace emulator
