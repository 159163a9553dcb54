// Python's arrays as the arguments of a kernel.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <stdexcept>
#include <string>
#include <vector>

#include "kernels.h"

namespace xgnn {

namespace nb = nanobind;
using Options = std::vector<double>;

inline DType dtype_of(nb::dlpack::dtype dtype) {
  using Code = nb::dlpack::dtype_code;
  auto is = [&](Code code, int bits) {
    return dtype.code == static_cast<uint8_t>(code) && dtype.bits == bits && dtype.lanes == 1;
  };
  if (is(Code::Float, 32)) return DType::kFloat32;
  if (is(Code::Int, 32)) return DType::kInt32;
  if (is(Code::Int, 64)) return DType::kInt64;
  if (is(Code::Float, 64)) return DType::kFloat64;
  if (is(Code::Float, 16)) return DType::kFloat16;
  if (is(Code::Bfloat, 16)) return DType::kBFloat16;
  return is(Code::UInt, 8) || is(Code::Bool, 8) ? DType::kUInt8 : DType::kOther;
}

// The arrays of a call, checked to lie on one device. Each is one of `Tensors`, which have a faster
// reader, or anything else that speaks DLPack, or None for an input that is left out.
template <class Tensors>
class Arguments {
 public:
  Arguments(const nb::list& inputs, const nb::list& outputs, const Options& options,
            int device_type, int device)
      : device_type_(device_type), device_(device) {
    arrays_.reserve(inputs.size() + outputs.size());
    for (const nb::handle x : inputs) arrays_.push_back(x.is_none() ? Array{} : read<nb::ro>(x));
    for (const nb::handle x : outputs) arrays_.push_back(read<>(x));
    call = {arrays_.data(),
            static_cast<int>(inputs.size()),
            arrays_.data() + inputs.size(),
            static_cast<int>(outputs.size()),
            options.data(),
            static_cast<int>(options.size())};
  }

  Call call;

 private:
  template <class... Access>
  Array read(nb::handle value) {
    if (nb::dlpack::dltensor x; Tensors::is_tensor(value)) {
      if (Tensors::read(value, x)) {
        return on_device({x.data, x.shape, x.ndim, dtype_of(x.dtype)}, x.device.device_type,
                         x.device.device_id);
      }
    } else if (nb::ndarray<Access..., nb::c_contig> array;
               // With conversions allowed, a strided output would be copied, and the result lost.
               nb::try_cast(value, array, false) && array.is_valid()) {
      borrowed_.emplace_back(array);
      return on_device({const_cast<void*>(array.data()), array.shape_ptr(),
                        static_cast<int>(array.ndim()), dtype_of(array.dtype())},
                       array.device_type(), array.device_id());
    }
    throw nb::type_error(
        (name() + " is no dense array, or is an output that is read-only").c_str());
  }

  Array on_device(const Array& array, int type, int device) const {
    if (type == nb::device::cuda_host::value) type = nb::device::cpu::value;  // pinned memory
    if (type != device_type_ || (type != nb::device::cpu::value && device != device_)) {
      throw std::invalid_argument(name() + " is not on the device that runs the kernel");
    }
    return array;
  }

  std::string name() const { return "array " + std::to_string(arrays_.size()); }

  int device_type_, device_;
  std::vector<Array> arrays_;
  std::vector<nb::ndarray<nb::ro>> borrowed_;
};

}  // namespace xgnn
