#pragma once

#include <cstddef>
#include <cstdint>

namespace emulator {

inline uintptr_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

struct Range {
  uintptr_t begin = 0;
  size_t bytes = 0;

  uintptr_t end() const { return begin + bytes; }
  void* pointer() const { return reinterpret_cast<void*>(begin); }
  // An address below `begin` wraps round to a huge offset.
  bool contains(uintptr_t address) const { return address - begin < bytes; }
  bool contains(Range inner) const {
    return inner.bytes <= bytes && inner.begin - begin <= bytes - inner.bytes;
  }
};

}  // namespace emulator
