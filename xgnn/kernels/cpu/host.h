// The parts of the CPU scheduler that are the same at every SIMD level.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <thread>

#include "../call.h"

namespace xgnn {

class Host {
 public:
  explicit Host(Threads& threads);
  ~Host();

  int threads() const;

  // How many tasks to cut `work` into, where a unit is about one feature of one edge. No task takes
  // more than a fraction of a second, since a kernel can be interrupted only between tasks.
  int64_t tasks_for(int64_t work) const;

  // The same for tasks that cost much to begin: one for each thread, if that is short enough.
  int64_t long_tasks_for(int64_t work) const;

  // Runs the tasks on the framework's threads, with subnormal numbers on. Throws if interrupted.
  void run(int64_t tasks, Threads::Task task, void* context);

  // Whether a task should give up. One that may run long asks now and then, from any thread.
  bool interrupted();

  // Only the kernel's calling thread can notice an interruption. Once it has no task left, it
  // watches here until the others have brought `unfinished` down to 0. Other threads pass through.
  void watch(const int64_t* unfinished);

  // Uninitialised, aligned to a cache line, and freed with this object.
  void* allocate(int64_t bytes);

  int alarm = 0;

 private:
  using Clock = std::chrono::steady_clock;

  Threads& threads_;
  const std::thread::id caller_ = std::this_thread::get_id();
  Clock::time_point last_asked_{};
  std::atomic<bool> interrupted_ = false;
  std::vector<std::unique_ptr<void, void (*)(void*)>> memory_;
};

// Asks for huge pages behind memory that is about to be written. The page faults of a fresh, large
// output otherwise cost more than the kernel. `with_ends` includes the first and last page, which
// the memory shares with its neighbours.
void prefer_huge_pages(void* data, int64_t bytes, bool with_ends = false);

// Whether to prefetch into the first-level cache. On most processors it can wait for only a few
// lines at once, and the second-level cache is the better target. From Zen 5 on, it is the first.
__attribute__((visibility("hidden"))) extern const bool first_cache_waits_for_many;

}  // namespace xgnn
