// The CPU kernels over NumPy arrays, on the calling thread.
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "python_arguments.h"
#include "python_threads.h"

namespace xgnn {
namespace {

// Every array is read through DLPack.
struct NoTensors {
  static bool is_tensor(nb::handle) { return false; }
  static bool read(nb::handle, nb::dlpack::dltensor&) { return false; }
};

class CallingThread final : public PythonThreads {
 public:
  int count() const override { return 1; }

  void run(int64_t tasks, Task task, void* context) override {
    for (int64_t i = 0; i < tasks; ++i) task(context, i);
  }
};

}  // namespace
}  // namespace xgnn

NB_MODULE(_numpy, module) {
  using namespace xgnn;
  PythonThreads::find_main_thread();

  module.def("run", [](std::string_view kernel, const nb::list& inputs, const nb::list& outputs,
                       const Options& options) {
    const Arguments<NoTensors> arguments(inputs, outputs, options, nb::device::cpu::value, 0);
    CallingThread().run_unlocked(kernel, arguments.call);
  });
}
