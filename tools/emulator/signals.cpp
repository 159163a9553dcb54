#include "signals.h"

#include <signal.h>

#include <utility>

#include "device_memory.h"
#include "host.h"
#include "scheduler.h"

namespace emulator {
namespace {

struct sigaction previous_segv, previous_fpe;

void pass_on(int signal, siginfo_t* info, void* context) {
  const struct sigaction& previous = signal == SIGSEGV ? previous_segv : previous_fpe;
  if (previous.sa_flags & SA_SIGINFO) return previous.sa_sigaction(signal, info, context);
  sigaction(signal, &previous, nullptr);
  raise(signal);
}

// The signals handled here are raised by the interrupted instruction, which is never inside the
// allocator, so locking and formatting are safe.
void handle(int signal, siginfo_t* info, void* context) {
  const uintptr_t address = address_of(info->si_addr);
  if (Fiber::is_running()) {
    if (signal == SIGFPE) abandon(cudaErrorLaunchFailure, "integer division by zero, or overflow");
    abandon(cudaErrorIllegalAddress, "stray access at %s", locate(address).text);
  }
  if (signal != SIGSEGV || !arena().contains(address)) return pass_on(signal, info, context);
  const auto guard = lock();
  record_fault("host code touched device memory at %s", locate(address).text);
  open_memory({address, 1});  // The instruction runs again, and now succeeds.
}

}  // namespace

void install_signal_handlers() {
  static bool installed = false;
  if (std::exchange(installed, true)) return;
  struct sigaction action = {};
  action.sa_sigaction = handle;
  // An abandoned kernel never returns from the handler, so the signal must not be blocked there.
  action.sa_flags = SA_SIGINFO | SA_NODEFER;
  sigaction(SIGSEGV, &action, &previous_segv);
  sigaction(SIGFPE, &action, &previous_fpe);
}

}  // namespace emulator
