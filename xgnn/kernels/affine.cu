// out = x W^T + bias, and its gradients. See xgnn/core/primitives/affine.py.
#include "dense.h"

namespace xgnn::XGNN_TARGET {
namespace {

enum Input { kX, kMatrix, kBias, kCotangent };

template <class T>
struct Affine {
  int32_t rows, inputs, outputs;
  const T *x, *weight, *bias;

  explicit Affine(const Call& call)
      : rows(rows_of(input(call, kX), "x")),
        inputs(columns_of(input(call, kMatrix), "weight")),
        outputs(rows_of(input(call, kMatrix), "weight")),
        x(required<T>(input(call, kX), "x", rows, inputs)),
        weight(required<T>(input(call, kMatrix), "weight", outputs, inputs)),
        bias(optional<T>(input(call, kBias), "bias", outputs)) {}
};

}  // namespace

void affine(const Call& call, Device::Context& context) {
  Device device(context);
  with_float(input(call, kX), "x", [&]<class T>(T) {
    const Affine<T> a(call);
    T* out = required<T>(output(call, 0), "the output", a.rows, a.outputs);
    const Mapped<T> product = by_weight(device, a.x, a.weight, a.outputs, a.inputs);
    map_rows(device, out, a.rows, a.outputs, product, {}, a.bias);
  });
}

void affine_gradient(const Call& call, Device::Context& context) {
  Device device(context);
  with_float(input(call, kX), "x", [&]<class T>(T) {
    const Affine<T> a(call);
    const T* cotangent = required<T>(input(call, kCotangent), "cotangent", a.rows, a.outputs);
    const Gradients<T> gradient{call, choice(call, 0, "wanted", 8), kX};
    if (T* of_bias = gradient.of(kBias, a.outputs, 1)) {
      outer_rows<T>(device, of_bias, a.rows, nullptr, 1, cotangent, a.outputs);
    }
    if (T* of_weight = gradient.of(kMatrix, a.outputs, a.inputs)) {
      outer_rows(device, of_weight, a.rows, cotangent, a.outputs, a.x, a.inputs);
    }
    if (T* of_x = gradient.of(kX, a.rows, a.inputs)) {
      map_rows(device, of_x, a.rows, a.inputs, {cotangent, a.weight, a.outputs});
    }
  });
}

}  // namespace xgnn::XGNN_TARGET
