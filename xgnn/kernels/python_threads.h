// What the bindings' thread pools share: Ctrl-C stops a long kernel.
#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <stdexcept>

#include "kernels.h"

namespace xgnn {

class PythonThreads : public Threads {
 public:
  // Notes Python's main thread, which alone runs signal handlers. No other thread may ask for the
  // GIL here, since that aborts the process once Python is exiting. Each binding calls this as it
  // is imported.
  static void find_main_thread() {
    const auto thread = nanobind::module_::import_("threading").attr("main_thread")();
    main_thread_ = nanobind::cast<unsigned long>(thread.attr("ident"));
  }

  // Runs Python's signal handlers. One that raises nothing lets the kernel go on.
  bool interrupted() final {
    if (PyThread_get_thread_ident() != main_thread_) return false;
    const nanobind::gil_scoped_acquire gil;
    if (PyErr_CheckSignals()) interruption = std::make_unique<nanobind::python_error>();
    return interruption != nullptr;
  }

  // Runs a kernel without Python's lock, and raises what a signal handler raised meanwhile.
  void run_unlocked(std::string_view kernel, const Call& call) {
    try {
      const nanobind::gil_scoped_release release;
      run_on_cpu(kernel, call, *this);
    } catch (const std::runtime_error&) {
      if (interruption) throw std::move(*interruption);
      throw;
    }
  }

  // What a signal handler raised, for the binding to raise once the kernel has stopped.
  std::unique_ptr<nanobind::python_error> interruption;

 protected:
  ~PythonThreads() = default;

 private:
  static inline unsigned long main_thread_ = 0;
};

}  // namespace xgnn
