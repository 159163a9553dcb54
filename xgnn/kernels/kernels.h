// What the bindings see of the kernel library: raw arrays in, raw arrays out, no framework.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#define XGNN_API __attribute__((visibility("default")))

namespace xgnn {

enum class DType { kFloat16, kBFloat16, kFloat32, kFloat64, kInt32, kInt64, kUInt8, kOther };

// A dense row-major array that the caller owns. A negative rank marks an operand that was left out.
struct Array {
  void* data = nullptr;
  const int64_t* shape = nullptr;
  int rank = -1;
  DType dtype = DType::kOther;
};

// Inputs and options come in the order of the primitive's fields in xgnn/core/primitives. Saved
// traces hold these orders, so a kernel may gain arguments only at the end.
struct Call {
  const Array* inputs;
  int num_inputs;
  const Array* outputs;
  int num_outputs;
  const double* options;
  int num_options;
  bool on_host = false;     // set by run_on_cpu: the arrays may be read while the call is checked
  bool are_packed = false;  // whether the outputs lie among other fresh arrays, as XLA's do
};

// The host framework's thread pool.
class Threads {
 public:
  using Task = void (*)(void* context, int64_t index);
  virtual int count() const = 0;
  // Runs task(context, 0 .. tasks - 1) in any order, and returns when all have finished.
  virtual void run(int64_t tasks, Task task, void* context) = 0;
  // Whether the user wants the kernel stopped. A long kernel asks several times a second, on the
  // thread that called it, and then ends with std::runtime_error and its outputs unfinished.
  virtual bool interrupted() { return false; }

 protected:
  ~Threads() = default;
};

// Both functions throw std::invalid_argument for a malformed call. A bad index throws
// std::out_of_range on the CPU. A CUDA launch never waits for the device and so cannot throw; there
// a bad index *spoils* the result, which means that it fills the result with NaN.
XGNN_API void run_on_cpu(std::string_view kernel, const Call& call, Threads& threads);
// The last output is scratch memory, as bytes.
XGNN_API void run_on_cuda(std::string_view kernel, const Call& call, int device, void* stream);

// How often each kernel has run in this process, by target and then by name.
using Runs = std::map<std::string, std::map<std::string, int64_t>>;
XGNN_API Runs runs();

// The SIMD levels that this build holds and this processor runs, best first.
XGNN_API std::vector<std::string> cpu_levels();
XGNN_API std::string cpu_level();
XGNN_API void set_cpu_level(std::string_view level);

struct CudaBuild {
  int runtime = 0;  // 1000 * major + 10 * minor, or 0 in a build without CUDA
  std::string architectures;
};

struct CudaDevice {
  int count = 0;
  int driver = 0;  // the newest CUDA version that the driver runs, or 0 without a driver
  std::string name;
  int capability = 0;   // 90 for sm_90
  std::string problem;  // why the kernels cannot run on it, or empty
};

XGNN_API CudaBuild cuda_build();  // touches no GPU
XGNN_API CudaDevice cuda_device(int ordinal);

}  // namespace xgnn
