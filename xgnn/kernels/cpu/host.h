// The parts of the CPU scheduler that are the same at every SIMD level.
#pragma once

#include <memory>

#include "../call.h"

namespace xgnn {

class Host {
 public:
  explicit Host(Threads& threads);
  ~Host();

  int threads() const;

  // How many tasks `work` deserves, where a unit is about one feature of one edge.
  int64_t tasks_for(int64_t work) const;

  // Runs the tasks on the framework's threads, with subnormal numbers on.
  void run(int64_t tasks, Threads::Task task, void* context);

  // Uninitialised, aligned to a cache line, and freed with this object.
  void* allocate(int64_t bytes);

  int alarm = 0;

 private:
  Threads& threads_;
  std::vector<std::unique_ptr<void, void (*)(void*)>> memory_;
};

// Asks for huge pages behind memory that is about to be written. The page faults of a fresh, large
// output otherwise cost more than the kernel.
void prefer_huge_pages(void* data, int64_t bytes);

}  // namespace xgnn
