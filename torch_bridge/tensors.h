// Reads torch's tensors through DLPack's table of C functions. That allocates nothing and calls no
// Python, so it takes a tenth of the time of a capsule.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <algorithm>
#include <stdexcept>

namespace xgnn {

using DLTensor = nanobind::dlpack::dltensor;

class TorchTensors {
 public:
  static void find(nanobind::handle type, nanobind::handle parameter) {
    const nanobind::object capsule = type.attr("__dlpack_c_exchange_api__");
    auto* table =
        static_cast<const Table*>(PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
    if (!table) throw nanobind::python_error();
    while (table && table->major != 1) table = table->older;
    if (!table) throw std::runtime_error("this torch does not offer version 1 of DLPack");
    type_ = reinterpret_cast<PyTypeObject*>(type.ptr());
    parameter_ = reinterpret_cast<PyTypeObject*>(parameter.ptr());
    describe_ = table->describe;
  }

  static bool is_tensor(nanobind::handle value) {
    return type_ && PyObject_TypeCheck(value.ptr(), type_);
  }

  // Whether the value is a plain Tensor or Parameter with CPU or CUDA memory of its own. A wrapper,
  // a sparse matrix and a tensor that is known to be zero have no such memory.
  static bool is_ordinary(nanobind::handle value) {
    if (Py_TYPE(value.ptr()) != type_ && Py_TYPE(value.ptr()) != parameter_) return false;
    DLTensor x;
    if (describe_(value.ptr(), &x) != 0) return PyErr_Clear(), false;
    namespace device = nanobind::device;
    const int kind = x.device.device_type;
    return (x.data || std::count(x.shape, x.shape + x.ndim, 0)) &&
           (kind == device::cpu::value || kind == device::cuda::value);
  }

  // Describes the tensor in `out`, which stays valid as long as the tensor does. Returns false if a
  // kernel would need a copy: the tensor is strided, is misaligned, or has no memory that DLPack
  // knows.
  static bool read(nanobind::handle tensor, DLTensor& out) {
    if (describe_(tensor.ptr(), &out) != 0) return PyErr_Clear(), false;
    int64_t count = 1;
    bool dense = true;
    for (int axis = out.ndim - 1; axis >= 0; count *= out.shape[axis--]) {
      dense &= out.shape[axis] == 1 || out.strides[axis] == count;
    }
    out.data = static_cast<char*>(out.data) + out.byte_offset;
    const int bytes = (out.dtype.bits + 7) / 8;
    return count == 0 || (dense && reinterpret_cast<uintptr_t>(out.data) % bytes == 0);
  }

 private:
  // The start of DLPackExchangeAPI, which every minor version keeps.
  struct Table {
    uint32_t major, minor;
    const Table* older;
    void* functions_that_own_memory[3];
    int (*describe)(void* tensor, DLTensor* out);
  };

  static inline PyTypeObject *type_ = nullptr, *parameter_ = nullptr;
  static inline decltype(Table::describe) describe_ = nullptr;
};

}  // namespace xgnn
