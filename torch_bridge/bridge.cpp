// The kernels as Python functions over DLPack. Nothing here links to libtorch, so one build serves
// every torch version.
#include <dlfcn.h>
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <stdexcept>

#include "python_arguments.h"
#include "python_threads.h"
#include "task_queue.h"
#include "tensors.h"

using namespace nanobind::literals;

namespace xgnn {
namespace {

// torch's own threads, through two functions of its stable C interface. A second OpenMP runtime
// would ignore torch.set_num_threads and hang DataLoader workers.
class TorchThreads final : public PythonThreads {
 public:
  static void find(const std::string& library) {
    void* handle = dlopen(library.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    auto symbol = [&](const char* name) {
      void* address = handle ? dlsym(handle, name) : nullptr;
      if (!address) throw std::runtime_error("cannot find " + std::string(name) + " in " + library);
      return address;
    };
    num_threads_ = reinterpret_cast<NumThreads>(symbol("torch_get_num_threads"));
    parallel_for_ = reinterpret_cast<ParallelFor>(symbol("torch_parallel_for"));
  }

  explicit TorchThreads(bool wanted) {
    if (wanted && parallel_for_) num_threads_(&count_);
  }

  int count() const override { return static_cast<int>(count_); }

  // torch would give each thread an equal range of tasks, which may differ in cost. So each thread
  // claims tasks from a queue instead.
  void run(int64_t tasks, Task task, void* context) override {
    const int64_t workers = std::min<int64_t>(count_, tasks);
    struct Job {
      TaskQueue queue;
      Task task;
      void* context;
    } job{{tasks, workers}, task, context};
    auto work = [](int64_t worker, int64_t, void* data) {
      Job& job = *static_cast<Job*>(data);
      job.queue.work(worker, [&](int64_t i) { job.task(job.context, i); });
    };
    if (count_ > 1) parallel_for_(0, workers, 1, work, &job);
    work(0, 0, &job);  // runs every task if torch's threads did not, and otherwise finds none
  }

 private:
  using NumThreads = int32_t (*)(uint32_t*);
  using ParallelFor = int32_t (*)(int64_t, int64_t, int64_t, void (*)(int64_t, int64_t, void*),
                                  void*);
  static inline NumThreads num_threads_ = nullptr;
  static inline ParallelFor parallel_for_ = nullptr;
  uint32_t count_ = 1;
};

// The first tensor of the list, if all are on one device and a kernel can read each without a copy.
// Otherwise None.
nb::object first_if_ready(const nb::list& tensors) {
  nb::handle first;
  nb::dlpack::device device;
  for (const nb::handle tensor : tensors) {
    if (tensor.is_none()) continue;
    DLTensor x;
    if (!TorchTensors::is_tensor(tensor) || !TorchTensors::read(tensor, x)) return nb::none();
    if (!first) first = tensor, device = x.device;
    if (x.device.device_type != device.device_type || x.device.device_id != device.device_id) {
      return nb::none();
    }
  }
  return first ? nb::borrow(first) : nb::none();
}

// Whether any of the tensors requires a gradient; or None if one needs torch's dispatcher for more
// than autograd, as a subclass does. The tensors before `first` are a graph's integer arrays.
nb::object needs_gradient(const nb::list& tensors, size_t first) {
  static PyObject *requires_grad = PyUnicode_InternFromString("requires_grad"),
                  *is_neg = PyUnicode_InternFromString("is_neg");
  bool is_needed = false;
  size_t place = 0;
  for (const nb::handle tensor : tensors) {
    const bool is_graphs = place++ < first;
    if (tensor.is_none()) continue;
    if (!TorchTensors::is_ordinary(tensor)) return nb::none();
    if (is_graphs) continue;
    if (nb::cast<bool>(tensor.attr(is_neg)())) return nb::none();  // a lazy view
    is_needed |= nb::cast<bool>(tensor.attr(requires_grad));
  }
  return nb::bool_(is_needed);
}

}  // namespace
}  // namespace xgnn

NB_MODULE(_bridge, module) {
  using namespace xgnn;
  PythonThreads::find_main_thread();

  module.def(
      "run_on_cpu",
      [](std::string_view kernel, const nb::list& inputs, const nb::list& outputs,
         const Options& options, bool torch_threads) {
        const Arguments<TorchTensors> arguments(inputs, outputs, options, nb::device::cpu::value,
                                                0);
        TorchThreads threads(torch_threads);
        threads.run_unlocked(kernel, arguments.call);
      },
      "kernel"_a, "inputs"_a, "outputs"_a, "options"_a, "torch_threads"_a);
  module.def(
      "run_on_cuda",
      [](std::string_view kernel, const nb::list& inputs, const nb::list& outputs,
         const Options& options, int device, uintptr_t stream) {
        const Arguments<TorchTensors> arguments(inputs, outputs, options, nb::device::cuda::value,
                                                device);
        const nb::gil_scoped_release release;
        run_on_cuda(kernel, arguments.call, device, reinterpret_cast<void*>(stream));
      },
      "kernel"_a, "inputs"_a, "outputs"_a, "options"_a, "device"_a, "stream"_a);
  module.def("first_if_ready", first_if_ready);
  module.def("needs_gradient", needs_gradient);
  module.def("find_torch_threads", TorchThreads::find);
  module.def("find_torch_tensors", TorchTensors::find);
}
