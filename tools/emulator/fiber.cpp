#include "fiber.h"

#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>

#ifdef EMULATOR_SANITIZE
#include <sanitizer/asan_interface.h>
#endif

#ifndef EMULATOR_UCONTEXT
// Pushes the callee-saved registers, stores the stack pointer in *from, and undoes that from `to`.
// swapcontext also makes a system call for the signal mask, which costs far more than the switch.
// The final jump stands for a `ret` that would always be mispredicted.
extern "C" void emulator_switch(void** from, void* to);
asm(R"(
  .pushsection .text
  .globl emulator_switch
  .hidden emulator_switch
  .type emulator_switch, @function
emulator_switch:
  .irp register, rbp, rbx, r12, r13, r14, r15
  push %\register
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp register, r15, r14, r13, r12, rbx, rbp
  pop %\register
  .endr
  pop %rax
  jmp *%rax
  .size emulator_switch, . - emulator_switch
  .popsection
)");
#endif

namespace emulator {
namespace {

constexpr size_t kSlotBytes = 256 << 10;
constexpr size_t kGuardBytes = 64 << 10;

Fiber* resumed;

// ASan has to be told which stack is in use, or it takes the other one's frames for overflows.
#ifdef EMULATOR_SANITIZE
const void* host_stack;
size_t host_stack_bytes;

void leave_host(void** frames, Range to) {
  __sanitizer_start_switch_fiber(frames, to.pointer(), to.bytes);
}
void enter_fiber(void* frames) {
  __sanitizer_finish_switch_fiber(frames, &host_stack, &host_stack_bytes);
}
void leave_fiber(void** frames) {
  __sanitizer_start_switch_fiber(frames, host_stack, host_stack_bytes);
}
void enter_host(void* frames) { __sanitizer_finish_switch_fiber(frames, nullptr, nullptr); }
void forget_frames(Range stack) { ASAN_UNPOISON_MEMORY_REGION(stack.pointer(), stack.bytes); }
#else
void leave_host(void**, Range) {}
void enter_fiber(void*) {}
void leave_fiber(void**) {}
void enter_host(void*) {}
void forget_frames(Range) {}
#endif

#ifdef EMULATOR_UCONTEXT
void switch_context(ucontext_t& from, ucontext_t& to) { swapcontext(&from, &to); }
#else
void switch_context(void*& from, void* to) { emulator_switch(&from, to); }
#endif

}  // namespace

Fiber::Fiber(void (*entry)()) : entry_(entry) {
  static size_t count = 0;
  if (count == 0) {
    const size_t bytes = kMaxCount * kSlotBytes;
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    all_stacks_ = {address_of(mmap(nullptr, bytes, PROT_NONE, flags, -1, 0)), bytes};
  }
  stack_ = {all_stacks_.begin + count * kSlotBytes + kGuardBytes, kSlotBytes - kGuardBytes};
  if (mprotect(stack_.pointer(), stack_.bytes, PROT_READ | PROT_WRITE) != 0) {
    std::perror("CUDA emulator: cannot map a fiber's stack");
    std::abort();
  }
  stack_.bytes -= count++ % 64 * 576;  // Equally aligned tops would all share a few cache sets.
  restart();
}

void Fiber::restart() {
  forget_frames(stack_);
#ifdef EMULATOR_UCONTEXT
  getcontext(&context_);
  context_.uc_stack.ss_sp = stack_.pointer();
  context_.uc_stack.ss_size = stack_.bytes;
  context_.uc_link = nullptr;
  makecontext(&context_, start, 0);
#else
  // Six registers, where to jump, and a null return address that aligns the stack as a call does.
  auto* frame = reinterpret_cast<uintptr_t*>(stack_.end()) - 8;
  for (int i = 0; i < 8; ++i) frame[i] = 0;
  frame[6] = reinterpret_cast<uintptr_t>(&start);
  context_ = frame;
#endif
}

void Fiber::start() {
  enter_fiber(nullptr);
  resumed->entry_();
}

void Fiber::resume() {
  resumed = this;
  void* frames = nullptr;
  leave_host(&frames, stack_);
  switch_context(host_context_, context_);
  enter_host(frames);
}

void Fiber::suspend() {
  void* frames = nullptr;
  leave_fiber(&frames);
  switch_context(context_, host_context_);
  enter_fiber(frames);
}

}  // namespace emulator
