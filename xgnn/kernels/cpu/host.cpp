#include "host.h"

#include <algorithm>
#include <cstdlib>
#include <new>
#include <stdexcept>

#ifdef __linux__
#include <sys/mman.h>
#endif
#ifdef __x86_64__
#include <cpuid.h>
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

constexpr int64_t kWorkPerTask = 1 << 18;      // some tens of microseconds
constexpr int64_t kTasksPerThread = 32;        // enough to even out threads that start late
constexpr int64_t kMostWorkPerTask = 1 << 27;  // about a tenth of a second
constexpr int64_t kMostTasks = 1 << 24;
constexpr auto kBetweenQuestions = std::chrono::milliseconds(100);  // each takes Python's lock

bool is_zen5_or_later() {
#ifdef __x86_64__
  unsigned signature = 0, unused;
  __get_cpuid(1, &signature, &unused, &unused, &unused);
  const unsigned family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
  __builtin_cpu_init();
  return __builtin_cpu_is("amd") && family >= 0x1a;
#else
  return false;
#endif
}

}  // namespace

const bool first_cache_waits_for_many = is_zen5_or_later();

Host::Host(Threads& threads) : threads_(threads) {}
Host::~Host() = default;

int Host::threads() const { return std::max(threads_.count(), 1); }

int64_t Host::tasks_for(int64_t work) const {
  const int count = threads();
  const int64_t shared = std::min(work / kWorkPerTask, count == 1 ? 1 : count * kTasksPerThread);
  return std::clamp<int64_t>(std::max(shared, work / kMostWorkPerTask), 1, kMostTasks);
}

int64_t Host::long_tasks_for(int64_t work) const {
  return std::min(tasks_for(work), std::max<int64_t>(threads(), work / kMostWorkPerTask));
}

void Host::run(int64_t tasks, Threads::Task task, void* context) {
  struct Job {
    Host* host;
    Threads::Task task;
    void* context;
  } job{this, task, context};
  const Threads::Task guarded = [](void* data, int64_t index) {
    const Job& job = *static_cast<Job*>(data);
    if (index > 0 && job.host->interrupted()) return;
    const KeepSubnormals guard;
    job.task(job.context, index);
  };
  if (tasks == 1) {
    guarded(&job, 0);
  } else {
    threads_.run(tasks, guarded, &job);
  }
  if (interrupted_) throw std::runtime_error("the kernel was interrupted");
}

bool Host::interrupted() {
  if (interrupted_ || std::this_thread::get_id() != caller_) return interrupted_;
  const Clock::time_point now = Clock::now();
  if (last_asked_ == Clock::time_point{}) last_asked_ = now;
  if (now - last_asked_ < kBetweenQuestions) return false;
  last_asked_ = now;
  return interrupted_ = threads_.interrupted();
}

void Host::watch(const int64_t* unfinished) {
  if (std::this_thread::get_id() != caller_) return;
  for (int turn = 0; __atomic_load_n(unfinished, __ATOMIC_RELAXED) > 0 && !interrupted(); ++turn) {
    if (turn < 4096) {  // most waits are shorter than a sleep
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  }
}

void* Host::allocate(int64_t bytes) {
  void* data = std::aligned_alloc(64, bytes / 64 * 64 + 64);
  if (!data) throw std::bad_alloc();
  memory_.emplace_back(data, std::free);
  prefer_huge_pages(data, bytes);
  return data;
}

void prefer_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] int64_t bytes,
                       [[maybe_unused]] bool with_ends) {
#ifdef MADV_HUGEPAGE
  constexpr uintptr_t kHugePage = 2 << 20;
  if (bytes < static_cast<int64_t>(kHugePage)) return;
  const uintptr_t address = reinterpret_cast<uintptr_t>(data), spare = kHugePage - 1;
  const uintptr_t begin = (address + (with_ends ? 0 : spare)) / kHugePage * kHugePage;
  const uintptr_t end = (address + bytes + (with_ends ? spare : 0)) / kHugePage * kHugePage;
  // Only advice: if the system declines, or a part is not mapped, those pages stay small.
  if (begin < end) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
#endif
}

}  // namespace xgnn
