#include "device_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>

#ifdef EMULATOR_SANITIZE
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(pointer, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(pointer, bytes)
#endif

namespace emulator {
namespace {

constexpr size_t kArenaBytes = size_t{64} << 30;
constexpr size_t kAlignment = 256;
// An overrun shorter than this cannot land in another allocation.
constexpr size_t kGapBytes = 16 << 10;
// An address is reused only after this much memory, so a stale pointer does not at once look valid.
// More would slow each launch, since changing protection costs time per resident page.
constexpr size_t kReuseBytes = 1 << 20;

Range reserved;
size_t next_offset = 0;
std::vector<Allocation> allocations;  // Sorted by address.

uintptr_t round_up(uintptr_t value, size_t step) { return (value + step - 1) / step * step; }

Range pages_around(Range range) {
  static const size_t page = sysconf(_SC_PAGESIZE);
  const uintptr_t begin = range.begin / page * page;
  return {begin, round_up(range.end(), page) - begin};
}

auto first_after(uintptr_t address) {
  return std::ranges::upper_bound(allocations, address, {},
                                  [](const Allocation& each) { return each.range.begin; });
}

}  // namespace

Range arena() { return reserved; }

void* allocate(int device, size_t bytes, size_t misalign) {
  if (reserved.bytes == 0) {
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void* mapped = mmap(nullptr, kArenaBytes, PROT_NONE, flags, -1, 0);
    if (mapped == MAP_FAILED) return nullptr;
    reserved = {address_of(mapped), kArenaBytes};
  }
  if (bytes > kArenaBytes || misalign > kArenaBytes) return nullptr;

  const auto place_after = [&](uintptr_t end) {
    return Range{round_up(end + kGapBytes, kAlignment) + misalign, bytes};
  };
  Range range = place_after(reserved.begin + next_offset);
  for (const Allocation& other : allocations) {
    if (range.end() + kGapBytes <= other.range.begin) break;
    if (range.begin < other.range.end() + kGapBytes) range = place_after(other.range.end());
  }
  if (range.end() + kGapBytes > reserved.end()) return nullptr;
  next_offset = range.end() - reserved.begin;
  if (next_offset > kReuseBytes) next_offset = 0;

  allocations.insert(first_after(range.begin), {range, device, Shadow(kSeesAccesses ? bytes : 0)});
  ASAN_POISON_MEMORY_REGION(static_cast<char*>(range.pointer()) - kGapBytes, bytes + 2 * kGapBytes);
  ASAN_UNPOISON_MEMORY_REGION(range.pointer(), bytes);
  const OpenMemory open(range);
  return std::memset(range.pointer(), 0xFF, bytes);
}

bool release(void* pointer) {
  const auto after = first_after(address_of(pointer));
  if (after == allocations.begin() || after[-1].range.pointer() != pointer) return false;
  const Range range = after[-1].range;
  allocations.erase(after - 1);
  ASAN_POISON_MEMORY_REGION(range.pointer(), range.bytes);
  const Range pages = pages_around(range);
  const bool shares_no_page = pages.bytes - range.bytes < kGapBytes;
  if (range.bytes > kReuseBytes && shares_no_page) {
    madvise(pages.pointer(), pages.bytes, MADV_DONTNEED);
  }
  return true;
}

Allocation* find_allocation(Range range) {
  const auto after = first_after(range.begin);
  return after != allocations.begin() && after[-1].range.contains(range) ? &after[-1] : nullptr;
}

void mark_written(Allocation& allocation, Range range) {
  if (!kSeesAccesses) return;
  for (Cell& cell : allocation.shadow.cells(range.begin - allocation.range.begin, range.bytes)) {
    cell.write = kHostWrite;
  }
}

Location locate(uintptr_t address) {
  Location location;
  for (const Allocation& each : allocations) {
    if (!Range{each.range.begin - kGapBytes / 2, each.range.bytes + kGapBytes}.contains(address)) {
      continue;
    }
    std::snprintf(
        location.text, sizeof(location.text), "byte %td of an allocation of %zu bytes on device %d",
        static_cast<ptrdiff_t>(address - each.range.begin), each.range.bytes, each.device);
    return location;
  }
  const char* kind = reserved.contains(address) ? "freed or never allocated" : "not device memory";
  std::snprintf(location.text, sizeof(location.text), "address 0x%zx (%s)", address, kind);
  return location;
}

Range live_range() {
  if (allocations.empty()) return {};
  const uintptr_t begin = allocations.front().range.begin;
  return {begin, allocations.back().range.end() - begin};
}

void open_memory(Range range) {
  const Range pages = pages_around(range);
  mprotect(pages.pointer(), pages.bytes, PROT_READ | PROT_WRITE);
}

void close_memory() { mprotect(reserved.pointer(), reserved.bytes, PROT_NONE); }

}  // namespace emulator
