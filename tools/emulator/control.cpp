// The control interface of emulator.h.
#include <emulator.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "cost.h"
#include "device_memory.h"
#include "host.h"
#include "image.h"
#include "machine.h"
#include "scheduler.h"
#include "signals.h"

using namespace emulator;

namespace {

Allocation* find_or_report(const char* copy, Range range) {
  Allocation* allocation = find_allocation(range);
  if (!allocation) {
    record_fault("stray access: %zu-byte %s at %s", range.bytes, copy, locate(range.begin).text);
  }
  return allocation;
}

void report_unwritten(Allocation& allocation, Range range) {
  const auto cells = allocation.shadow.cells(range.begin - allocation.range.begin, range.bytes);
  const auto is_unwritten = [](const Cell& cell) { return cell.write.time == 0; };
  const auto first = std::ranges::find_if(cells, is_unwritten);
  if (first == cells.end()) return;
  const size_t granule = allocation.shadow.granule();
  record_fault("unwritten output: %zu bytes were never written, the first at %s",
               std::ranges::count_if(cells, is_unwritten) * granule,
               locate(range.begin + (first - cells.begin()) * granule).text);
}

}  // namespace

void* emulator_allocate(int device, size_t bytes, size_t misalign) {
  const auto guard = lock();
  install_signal_handlers();
  if (!machine.has_device(device)) {
    record_fault("wrong device: cannot allocate on device %d of %zu", device,
                 machine.capabilities.size());
    return nullptr;
  }
  void* pointer = allocate(device, bytes, misalign);
  if (!pointer) record_fault("out of memory: cannot allocate %zu bytes", bytes);
  return pointer;
}

void emulator_free(void* device_ptr) {
  const auto guard = lock();
  if (device_ptr && !release(device_ptr)) {
    record_fault("stray free at %s", locate(address_of(device_ptr)).text);
  }
}

void emulator_upload(void* device_ptr, const void* host, size_t bytes) {
  const auto guard = lock();
  const Range range{address_of(device_ptr), bytes};
  Allocation* allocation = bytes ? find_or_report("upload", range) : nullptr;
  if (!allocation) return;
  const OpenMemory open(range);
  std::memcpy(device_ptr, host, bytes);
  mark_written(*allocation, range);
}

void emulator_download(void* host, const void* device_ptr, size_t bytes) {
  const auto guard = lock();
  const Range range{address_of(device_ptr), bytes};
  Allocation* allocation = bytes ? find_or_report("download", range) : nullptr;
  if (!allocation) return;
  const OpenMemory open(range);
  std::memcpy(host, device_ptr, bytes);
  if (kSeesAccesses) report_unwritten(*allocation, range);
}

size_t emulator_reach(const void* device_ptr, size_t bytes) {
  const auto guard = lock();
  const Range range{address_of(device_ptr), bytes};
  Allocation* allocation = bytes && kSeesAccesses ? find_or_report("survey", range) : nullptr;
  if (!allocation) return 0;
  auto cells = allocation->shadow.cells(range.begin - allocation->range.begin, bytes);
  while (!cells.empty() && cells.back().write.time == 0) cells = cells.first(cells.size() - 1);
  return cells.size() * allocation->shadow.granule();
}

void* emulator_stream(int device) { return stream_of(device); }

void emulator_seed(uint64_t seed) {
  const auto guard = lock();
  seed_schedule(seed);
}

void emulator_pose(int device_count, int driver_version, const int* compute_capabilities) {
  const auto guard = lock();
  machine.driver_version = driver_version;
  machine.capabilities.assign(std::max(device_count, 0), 90);
  if (compute_capabilities) {
    std::copy_n(compute_capabilities, machine.capabilities.size(), machine.capabilities.begin());
  }
  // A new machine: nothing of the old one's should linger in the thread that sets it up.
  host_thread().device = 0;
  host_thread().last_error = cudaSuccess;
}

const char* emulator_take_fault() {
  HostThread& thread = host_thread();
  if (thread.fault.empty()) return nullptr;
  const auto guard = lock();
  close_memory();  // A touch by host code left its page open.
  thread.returned_text = std::exchange(thread.fault, {});
  return thread.returned_text.c_str();
}

int64_t emulator_launches() {
  const auto guard = lock();
  return machine.launches;
}

EmulatorCost emulator_take_cost() {
  const auto guard = lock();
  return take_cost();
}

const char* emulator_unlaunched() {
  const auto guard = lock();
  std::string& text = host_thread().returned_text;
  text.clear();
  for (const void* kernel : bounded_kernels()) {
    if (!machine.launched_kernels.contains(kernel)) text += function_name(kernel) + "\n";
  }
  return text.c_str();
}
