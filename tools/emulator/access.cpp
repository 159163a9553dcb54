// Races are found by happens-before, not by their effects, so one schedule is enough to show one.
#include "access.h"

#include <cstdio>
#include <cstring>
#include <vector>

#include "cost.h"
#include "device_memory.h"
#include "image.h"
#include "scheduler.h"

namespace emulator {
namespace {

constexpr const char* kAccessNames[] = {"read", "__ldg", "write", "atomic"};

struct RacingStore {
  Range range;
  Stamp earlier;
  char before[16];  // No granule is larger.
};

Range image, parameters, shared;
Shadow shared_shadow;
std::vector<RacingStore> racing_stores;

const char* name(Access access) { return kAccessNames[static_cast<int>(access)]; }

Location describe(uintptr_t address) {
  return shared.contains(address) ? Location{"shared memory"} : locate(address);
}

[[noreturn]] void refuse(const char* what, Range range, Access access) {
  abandon(cudaErrorIllegalAddress, "%s: %zu-byte %s at %s", what, range.bytes, name(access),
          describe(range.begin).text);
}

[[noreturn]] void report_race(Range range, Access access, const char* earlier_name, Stamp earlier) {
  abandon(cudaErrorLaunchFailure,
          "race: %zu-byte %s at %s, with no barrier since %s by thread %u of %s block", range.bytes,
          name(access), describe(range.begin).text, earlier_name,
          static_cast<unsigned>(earlier.thread),
          earlier.time < execution.block_time ? "another" : "this");
}

// Whether the running thread is sure to come after `earlier`. The memory's history starts at
// `epoch`: the launch for device memory, and the block for shared memory.
inline bool is_ordered(Stamp earlier, uint64_t epoch) {
  if (earlier.time < epoch) return true;
  if (earlier.time < execution.block_time) return false;
  if (earlier.time < execution.barrier_time || earlier.thread == execution.running) return true;
  return earlier.thread / warpSize == execution.running / warpSize &&
         earlier.time < execution.thread().synced[earlier.thread % warpSize];
}

void check_history(Shadow& shadow, size_t offset, Range range, Access access, bool is_shared) {
  const uint64_t epoch = is_shared ? execution.block_time : execution.launch_time;
  const uint64_t written_since = is_shared ? execution.block_time : kHostWrite.time;
  const Stamp stamp{execution.now, execution.running, access == Access::kAtomic};
  const std::span<Cell> cells = shadow.cells(offset, range.bytes);
  for (Cell& cell : cells) {
    if (access != Access::kWrite && cell.write.time < written_since) {
      refuse("unwritten memory (or a missing barrier)", range, access);
    }
    if (access == Access::kReadOnlyLoad && cell.write.time >= epoch) {
      refuse("the read-only cache may be stale, since this launch wrote there", range, access);
    }
    if (!is_ordered(cell.write, epoch) && !(stamp.atomic && cell.write.atomic)) {
      if (access != Access::kWrite || cell.write.atomic) {
        report_race(range, access, cell.write.atomic ? "an atomic" : "a write", cell.write);
      }
      const Range granule{range.begin + (&cell - cells.data()) * shadow.granule(),
                          shadow.granule()};
      racing_stores.push_back({granule, cell.write, {}});
      std::memcpy(racing_stores.back().before, granule.pointer(), granule.bytes);
    }
    if (access == Access::kRead || access == Access::kReadOnlyLoad) {
      // A read that this one is ordered after can be forgotten: what races with it races with this.
      cell.reads[is_ordered(cell.reads[0], epoch) ? 0 : 1] = stamp;
      continue;
    }
    for (const Stamp read : cell.reads) {
      if (!is_ordered(read, epoch)) report_race(range, access, "a read", read);
    }
    cell.write = stamp;
  }
}

// For the intrinsics, whose operands are as aligned as they are large.
void check_intrinsic(Range range, Access access) {
  if (range.begin & (range.bytes - 1)) {
    abandon(cudaErrorMisalignedAddress, "misaligned: %zu-byte %s at %s", range.bytes, name(access),
            describe(range.begin).text);
  }
  check_access(range, access);
}

template <class T>
T add_in_place(void* address, uint64_t value) {
  const T old = *static_cast<T*>(address);
  *static_cast<T*>(address) = old + static_cast<T>(value);
  return old;
}

}  // namespace

void prepare_access_checks() {
  if (kSeesAccesses && shared.bytes == 0) shared_shadow = Shadow(shared_segment().bytes);
  shared = shared_segment();
  image = image_range();
  parameters = {address_of(execution.launch->parameters), execution.launch->parameter_bytes};
  racing_stores.clear();
}

void check_access(Range range, Access access) {
  if (access == Access::kRead && (image.contains(range.begin) || parameters.contains(range)))
    return;
  const bool is_plain = access == Access::kRead || access == Access::kWrite;
  if (is_plain && execution.thread().fiber->stack().contains(range.begin)) return;
  if (range.bytes == 0) return;
  count_step();

  if (shared.contains(range) && access != Access::kReadOnlyLoad) {
    if (kSeesAccesses)
      check_history(shared_shadow, range.begin - shared.begin, range, access, true);
    return;
  }
  Allocation* allocation = find_allocation(range);
  if (!allocation) refuse("stray access", range, access);
  if (allocation->device != execution.device) refuse("wrong device", range, access);
  if (kSeesAccesses) {
    check_history(allocation->shadow, range.begin - allocation->range.begin, range, access, false);
  }
}

void check_racing_stores() {
  for (const RacingStore& store : racing_stores) {
    if (std::memcmp(store.before, store.range.pointer(), store.range.bytes) != 0) {
      report_race(store.range, Access::kWrite, "a write of another value", store.earlier);
    }
  }
  racing_stores.clear();
}

void load_read_only(void* value, const void* address, size_t bytes) {
  check_intrinsic({address_of(address), bytes}, Access::kReadOnlyLoad);
  std::memcpy(value, address, bytes);
}

uint64_t atomic_add(void* address, uint64_t value, size_t bytes) {
  check_intrinsic({address_of(address), bytes}, Access::kAtomic);
  return bytes == 8 ? add_in_place<unsigned long long>(address, value)
                    : add_in_place<unsigned>(address, value);
}

uint64_t atomic_or(unsigned long long* address, uint64_t bits) {
  check_intrinsic({address_of(address), sizeof *address}, Access::kAtomic);
  return add_in_place<unsigned long long>(address, bits & ~*address);
}

}  // namespace emulator
