// What Python may ask about the kernel library, with no framework loaded.
#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "kernels.h"

NB_MODULE(_library, module) {
  using namespace xgnn;
  module.def("runs", runs);
  module.def("cpu_levels", cpu_levels);
  module.def("cpu_level", cpu_level);
  module.def("set_cpu_level", set_cpu_level);
  module.def("cuda_build", [] {
    const CudaBuild build = cuda_build();
    return nanobind::make_tuple(build.runtime, build.architectures);
  });
  module.def("cuda_device", [](int ordinal) {
    const CudaDevice device = cuda_device(ordinal);
    return nanobind::make_tuple(device.count, device.driver, device.name, device.capability,
                                device.problem);
  });
}
