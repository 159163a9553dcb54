// Deals a kernel's tasks out to the threads of a binding.
#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

namespace xgnn {

// Each worker starts on a range of its own, and then helps with the others'. So a thread mostly
// gets the rows that it had in the kernel before, which are in its cache; and two threads seldom
// fault on one fresh huge page, which both would then clear.
class TaskQueue {
 public:
  TaskQueue(int64_t tasks, int64_t workers) : ranges_(workers) {
    for (int64_t i = 0; i < workers; ++i) {
      ranges_[i].next = tasks * i / workers, ranges_[i].end = tasks * (i + 1) / workers;
    }
  }

  // Calls body(task) until none is left unclaimed.
  template <class Body>
  void work(int64_t worker, Body body) {
    for (size_t turn = 0; turn < ranges_.size(); ++turn) {
      Range& range = ranges_[(worker + turn) % ranges_.size()];
      for (int64_t task; range.next < range.end && (task = range.next++) < range.end;) body(task);
    }
  }

 private:
  struct alignas(64) Range {
    std::atomic<int64_t> next;
    int64_t end;
  };
  std::vector<Range> ranges_;
};

}  // namespace xgnn
