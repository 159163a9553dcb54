// Stacks for CUDA threads, and the switch between one of them and the host thread's own.
#pragma once

#include "range.h"

#if !defined(__x86_64__) || defined(EMULATOR_USE_UCONTEXT)
#define EMULATOR_UCONTEXT 1
#include <ucontext.h>
#endif

namespace emulator {

class Fiber {
 public:
  static constexpr int kMaxCount = 1024;

  // Takes the next unused stack for good. `entry` must not return.
  explicit Fiber(void (*entry)());

  // From the host's stack: runs the fiber until it suspends.
  void resume();
  // From the fiber's stack.
  void suspend();
  // Drops the fiber's frames, without unwinding. The next resume starts at `entry`.
  void restart();

  Range stack() const { return stack_; }

  // Tells device code from host code, on any host thread and with no thread-local lookup.
  static bool is_running() { return all_stacks_.contains(address_of(__builtin_frame_address(0))); }

 private:
  static void start();

  static inline Range all_stacks_;
  void (*entry_)();
  Range stack_;
#ifdef EMULATOR_UCONTEXT
  ucontext_t context_, host_context_;
#else
  void* context_;
  void* host_context_;
#endif
};

}  // namespace emulator
