#include "host.h"

#include <algorithm>
#include <cstdlib>
#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace xgnn {
namespace {

// XLA flushes subnormal numbers to zero in its threads and torch does not. Results must not depend
// on the framework, so a task sets the mode for itself and then restores the caller's.
class KeepSubnormals {
 public:
  KeepSubnormals() : saved_(mode()) { set_mode(saved_ & ~kFlushBits); }
  ~KeepSubnormals() { set_mode(saved_); }

 private:
#if defined(__x86_64__)
  static constexpr uint64_t kFlushBits = 0x8040;  // MXCSR: FTZ and DAZ
  static uint64_t mode() { return _mm_getcsr(); }
  static void set_mode(uint64_t bits) { _mm_setcsr(static_cast<unsigned>(bits)); }
#elif defined(__aarch64__)
  static constexpr uint64_t kFlushBits = 1 << 24;  // FPCR: FZ
  static uint64_t mode() {
    uint64_t bits;
    asm volatile("mrs %0, fpcr" : "=r"(bits));
    return bits;
  }
  static void set_mode(uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits)); }
#else
  static constexpr uint64_t kFlushBits = 0;
  static uint64_t mode() { return 0; }
  static void set_mode(uint64_t) {}
#endif
  uint64_t saved_;
};

constexpr int64_t kWorkPerTask = 1 << 18;  // some tens of microseconds
constexpr int64_t kTasksPerThread = 32;    // enough to even out threads that start late

}  // namespace

Host::Host(Threads& threads) : threads_(threads) {}
Host::~Host() = default;

int Host::threads() const { return std::max(threads_.count(), 1); }

int64_t Host::tasks_for(int64_t work) const {
  const int count = threads();
  return count == 1 ? 1 : std::clamp<int64_t>(work / kWorkPerTask, 1, count * kTasksPerThread);
}

void Host::run(int64_t tasks, Threads::Task task, void* context) {
  struct Job {
    Threads::Task task;
    void* context;
  } job{task, context};
  const Threads::Task guarded = [](void* data, int64_t index) {
    const KeepSubnormals guard;
    static_cast<Job*>(data)->task(static_cast<Job*>(data)->context, index);
  };
  if (tasks == 1) return guarded(&job, 0);
  threads_.run(tasks, guarded, &job);
}

void* Host::allocate(int64_t bytes) {
  void* data = std::aligned_alloc(64, bytes / 64 * 64 + 64);
  if (!data) throw std::bad_alloc();
  memory_.emplace_back(data, std::free);
  prefer_huge_pages(data, bytes);
  return data;
}

void prefer_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] int64_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr uintptr_t kHugePage = 2 << 20;
  const uintptr_t address = reinterpret_cast<uintptr_t>(data);
  const uintptr_t begin = (address + kHugePage - 1) / kHugePage * kHugePage;
  const uintptr_t end = (address + bytes) / kHugePage * kHugePage;
  // Only advice: if the system declines, the pages stay small.
  if (begin < end) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
#endif
}

}  // namespace xgnn
