// Stands in for dispatch.cu in a build without nvcc.
#include <stdexcept>

#include "../kernels.h"

namespace xgnn {

constexpr char kProblem[] = "this build has no CUDA kernels";

void run_on_cuda(std::string_view, const Call&, int, void*) { throw std::runtime_error(kProblem); }

CudaBuild cuda_build() { return {}; }

CudaDevice cuda_device(int) {
  CudaDevice device;
  device.problem = kProblem;
  return device;
}

}  // namespace xgnn
