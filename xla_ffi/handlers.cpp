// The kernels as XLA FFI handlers. One handler for each platform serves every kernel: the
// attributes name it, say which of its inputs are present, and carry its options.
#include <nanobind/nanobind.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <memory>
#include <stdexcept>

#include "python_threads.h"
#include "task_queue.h"
#include "xla/ffi/api/ffi.h"

namespace ffi = xla::ffi;

namespace xgnn {
namespace {

class XlaThreads final : public PythonThreads {
 public:
  explicit XlaThreads(ffi::ThreadPool& pool)
      : pool_(pool), count_(static_cast<int>(pool.num_threads())) {}

  int count() const override { return count_; }

  // The caller may itself be one of the pool's threads, and all the others may be busy. So it works
  // too, and waits only for tasks that another thread has begun; a helper that starts late finds
  // nothing left. Waiting for the helpers themselves deadlocks with several devices.
  void run(int64_t tasks, Task task, void* context) override {
    struct Progress {
      Progress(int64_t tasks, int64_t workers) : queue(tasks, workers) {}
      TaskQueue queue;
      std::atomic<int> done = 0;
    };
    const int64_t workers = std::max<int64_t>(std::min<int64_t>(count_, tasks), 1);
    const auto progress = std::make_shared<Progress>(tasks, workers);
    const auto work = [=](int64_t worker) {
      progress->queue.work(worker, [&](int64_t i) {
        task(context, i);
        if (++progress->done == tasks) progress->done.notify_one();
      });
    };
    for (int64_t helper = 1; helper < workers; ++helper) pool_.Schedule([=] { work(helper); });
    work(0);
    // The last task is usually about to end, sooner than this thread could be woken. Yielding
    // here would cost a whole time slice on a busy machine.
    const auto patience = std::chrono::steady_clock::now() + kSpin;
    while (progress->done < tasks && std::chrono::steady_clock::now() < patience) continue;
    for (int done; (done = progress->done) < tasks;) progress->done.wait(done);
  }

 private:
  static constexpr auto kSpin = std::chrono::microseconds(100);

  ffi::ThreadPool& pool_;
  int count_;
};

DType dtype_of(ffi::DataType dtype) {
  if (dtype == ffi::F32) return DType::kFloat32;
  if (dtype == ffi::S32) return DType::kInt32;
  if (dtype == ffi::S64) return DType::kInt64;
  if (dtype == ffi::F64) return DType::kFloat64;
  if (dtype == ffi::F16) return DType::kFloat16;
  if (dtype == ffi::BF16) return DType::kBFloat16;
  return dtype == ffi::U8 || dtype == ffi::PRED ? DType::kUInt8 : DType::kOther;
}

Array describe(const ffi::AnyBuffer& buffer) {
  return {buffer.untyped_data(), buffer.dimensions().begin(),
          static_cast<int>(buffer.dimensions().size()), dtype_of(buffer.element_type())};
}

template <class T>
T unwrap(ffi::ErrorOr<T> buffer) {
  if (!buffer.has_value()) throw std::invalid_argument(buffer.error().message());
  return buffer.value();
}

// Bit i of `present` says whether the kernel's input i is among the operands. Any operands
// that are left over are the inputs after its highest bit.
template <class Run>
ffi::Error handle(ffi::RemainingArgs operands, ffi::RemainingRets results, int64_t present,
                  ffi::Span<const double> options, Run run) {
  try {
    std::vector<Array> inputs, outputs;
    size_t next = 0;
    for (uint64_t bits = present; bits || next < operands.size(); bits >>= 1) {
      const bool is_there = bits & 1 || !bits;
      inputs.push_back(is_there ? describe(unwrap(operands.get<ffi::AnyBuffer>(next++))) : Array{});
    }
    for (size_t i = 0; i < results.size(); ++i) {
      outputs.push_back(describe(*unwrap(results.get<ffi::AnyBuffer>(i))));
    }
    run(Call{inputs.data(), static_cast<int>(inputs.size()), outputs.data(),
             static_cast<int>(outputs.size()), options.begin(), static_cast<int>(options.size())});
    return ffi::Error::Success();
  } catch (const std::logic_error& error) {
    return ffi::Error::InvalidArgument(std::string("xgnn: ") + error.what());
  } catch (const std::exception& error) {
    return ffi::Error::Internal(std::string("xgnn: ") + error.what());
  }
}

// A Python exception cannot pass through XLA, so this has Python raise it as soon as it runs again.
// Garbage collection is off until then, since a collection calls back into JAX and would discard
// the exception.
void raise_later(std::unique_ptr<nanobind::python_error> error) {
  static bool was_collecting;  // only the main thread comes here
  const auto raise = [](void* data) {
    std::unique_ptr<nanobind::python_error>(static_cast<nanobind::python_error*>(data))->restore();
    if (was_collecting) PyGC_Enable();
    return -1;
  };
  const nanobind::gil_scoped_acquire gil;
  if (Py_AddPendingCall(raise, error.get()) != 0) return;
  error.release();
  was_collecting = PyGC_Disable();
}

ffi::Error on_cpu(ffi::RemainingArgs operands, ffi::RemainingRets results, std::string_view kernel,
                  int64_t present, ffi::Span<const double> options, ffi::ThreadPool pool) {
  XlaThreads threads(pool);
  const ffi::Error error = handle(operands, results, present, options, [&](Call call) {
    call.are_packed = true;
    run_on_cpu(kernel, call, threads);
  });
  if (threads.interruption) raise_later(std::move(threads.interruption));
  return error;
}

ffi::Error on_cuda(ffi::RemainingArgs operands, ffi::RemainingRets results, std::string_view kernel,
                   int64_t present, ffi::Span<const double> options, int32_t device, void* stream) {
  return handle(operands, results, present, options,
                [&](const Call& call) { run_on_cuda(kernel, call, device, stream); });
}

auto arguments() {
  return ffi::Ffi::Bind()
      .RemainingArgs()
      .RemainingRets()
      .Attr<std::string_view>("kernel")
      .Attr<int64_t>("present")
      .Attr<ffi::Span<const double>>("options");
}

XLA_FFI_DEFINE_HANDLER(kCpuHandler, on_cpu, arguments().Ctx<ffi::ThreadPool>());
XLA_FFI_DEFINE_HANDLER(kCudaHandler, on_cuda,
                       arguments().Ctx<ffi::DeviceOrdinal>().Ctx<ffi::PlatformStream<void*>>(),
                       {ffi::Traits::kCmdBufferCompatible});

}  // namespace
}  // namespace xgnn

NB_MODULE(_handlers, module) {
  xgnn::PythonThreads::find_main_thread();
  module.attr("cpu") = nanobind::capsule(reinterpret_cast<void*>(xgnn::kCpuHandler));
  module.attr("cuda") = nanobind::capsule(reinterpret_cast<void*>(xgnn::kCudaHandler));
  module.attr("jaxlib_version") = XGNN_JAXLIB_VERSION;
}
