// out = A x W^T + root R^T + bias, and its gradients. See xgnn/core/primitives/convolve.py.
//
// The sum over the edges runs before or after W, wherever the rows are narrower. The root term and
// the bias are added as the last step stores its rows, so each array of nodes is written once.
#include "dense.h"
#include "sums.h"

namespace xgnn::XGNN_TARGET {
namespace {

enum Input {
  kX = kGraphInputs,
  kMatrix,
  kRoot,
  kRootMatrix,
  kBias,
  kSrcNorm,
  kDstNorm,
  kEps,
  kSummed,
  kCotangent
};

// Adds two terms to each row's sum: (1 + eps) times the node's own values, and row `row * step` of
// `plus`, so that a step of 0 repeats its first row. `eps` and `plus` may be null.
template <class T, int kForm>
struct SumOnto : SumRows<T, kForm> {
  const T *eps, *plus;
  int32_t step;

  template <class Lanes>
  XGNN_INLINE void finish(const Lanes& lanes, const Values<Lanes>& sum, int32_t row) const {
    Values<Lanes> values = this->divided(sum, this->near_norm, row);
    if (eps) values = values + lanes.load(this->product.far, row) * (1 + *eps);
    lanes.store(this->out, row, plus ? values + lanes.load(plus, row * step) : values);
  }
};

template <class T>
struct Convolution {
  Graph graph;
  int32_t sources, targets, inputs, outputs, root_inputs;
  const T *x, *weight, *root, *root_weight, *bias, *src_norm, *dst_norm, *eps;
  bool loops, root_is_x;

  explicit Convolution(const Call& call) : graph(graph_of(call)), loops(option(call, 0)) {
    if (!graph.by_source.rowptr) reject("by_source is missing");
    sources = graph.by_source.num_rows, targets = graph.by_target.num_rows;
    const Array &map = input(call, kMatrix), &root_map = input(call, kRootMatrix);
    outputs = rows_of(map, "weight"), inputs = columns_of(map, "weight");
    root_inputs = root_map.rank < 0 ? 0 : columns_of(root_map, "root_weight");
    root_is_x = root_map.rank >= 0 && input(call, kRoot).rank < 0;
    if (root_map.rank < 0 && input(call, kRoot).rank >= 0) reject("root needs root_weight");
    x = required<T>(input(call, kX), "x", sources, inputs);
    weight = required<T>(map, "weight", outputs, inputs);
    root = optional<T>(input(call, root_is_x ? kX : kRoot), "root", targets, root_inputs);
    root_weight = optional<T>(root_map, "root_weight", outputs, root_inputs);
    bias = optional<T>(input(call, kBias), "bias", outputs);
    src_norm = optional<T>(input(call, kSrcNorm), "src_norm", sources);
    dst_norm = optional<T>(input(call, kDstNorm), "dst_norm", targets);
    eps = optional<T>(input(call, kEps), "eps", 1);
    if (eps && sources != targets) reject("eps needs as many sources as targets");
  }

  // Whether to sum over the edges before applying W. At equal widths that is better: if x needs no
  // gradient, the backward pass then has no sum over the edges.
  bool sums_first() const { return inputs <= outputs; }

  // out = A rows + plus, or the same with the transpose of A.
  void sum(Device& device, bool transposed, T* out, const T* rows, int32_t width,
           const T* plus = nullptr, int32_t step = 1) const {
    const Operands<T> operands{
        {Features{1, width, width}},      {nullptr, rows, nullptr, nullptr}, {},
        transposed ? src_norm : dst_norm, transposed ? dst_norm : src_norm,  out};
    with_form<T, kFarRow, kFarRow | kNorm>(operands.form(), [&](auto form) {
      device.rows(graph, {transposed, true, false, loops},
                  SumOnto<T, decltype(form)::value>{{operands}, eps, plus, step});
    });
  }
};

template <class T>
T* rows_for(Device& device, int64_t count, int32_t width) {
  return device.scratch<T>(count * width);
}

template <class T>
void forward(const Call& call, Device& device) {
  const Convolution<T> c(call);
  T* out = required<T>(output(call, 0), "the output", c.targets, c.outputs);
  const Mapped<T> own = by_weight(device, c.root, c.root_weight, c.outputs, c.root_inputs);
  if (c.sums_first()) {
    T* summed = required<T>(output(call, 1), "summed", c.targets, c.inputs);
    c.sum(device, false, summed, c.x, c.inputs);
    const Mapped<T> sent = by_weight(device, summed, c.weight, c.outputs, c.inputs);
    return map_rows(device, out, c.targets, c.outputs, sent, own, c.bias);
  }
  T* sent = rows_for<T>(device, c.sources, c.outputs);
  map_rows(device, sent, c.sources, c.outputs,
           by_weight(device, c.x, c.weight, c.outputs, c.inputs));
  // A bias alone is copied to one row, which a GPU needs aligned.
  const int32_t rows = c.root ? c.targets : c.bias ? 1 : 0;
  T* plus = rows ? rows_for<T>(device, rows, c.outputs) : nullptr;
  map_rows(device, plus, rows, c.outputs, own, {}, c.bias);
  c.sum(device, false, out, sent, c.outputs, plus, c.root ? 1 : 0);
}

template <class T>
void backward(const Call& call, Device& device) {
  const Convolution<T> c(call);
  const T* cotangent = required<T>(input(call, kCotangent), "cotangent", c.targets, c.outputs);
  const Gradients<T> gradient{call, choice(call, 1, "wanted", 32), kX};
  T *of_x = gradient.of(kX, c.sources, c.inputs),
    *of_weight = gradient.of(kMatrix, c.outputs, c.inputs);
  const Mapped<T> to_root{cotangent, c.root_weight, c.root ? c.outputs : 0};

  if (T* of_bias = gradient.of(kBias, c.outputs, 1)) {
    outer_rows<T>(device, of_bias, c.targets, nullptr, 1, cotangent, c.outputs);
  }
  if (T* of_map = gradient.of(kRootMatrix, c.outputs, c.root_inputs)) {
    outer_rows(device, of_map, c.targets, cotangent, c.outputs, c.root, c.root_inputs);
  }
  if (T* of_root = gradient.of(kRoot, c.targets, c.root_inputs)) {
    map_rows(device, of_root, c.targets, c.root_inputs, to_root);
  }
  if (of_weight && c.sums_first()) {
    const T* summed = required<T>(input(call, kSummed), "summed", c.targets, c.inputs);
    outer_rows(device, of_weight, c.targets, cotangent, c.outputs, summed, c.inputs);
  }
  if (of_x && c.inputs < c.outputs) {
    T* sent = rows_for<T>(device, c.targets, c.inputs);
    T* own = c.root_is_x ? rows_for<T>(device, c.targets, c.inputs) : nullptr;
    map_rows(device, sent, c.targets, c.inputs, {cotangent, c.weight, c.outputs});
    if (own) map_rows(device, own, c.targets, c.inputs, to_root);
    c.sum(device, true, of_x, sent, c.inputs, own);
  } else if (of_x || (of_weight && !c.sums_first())) {
    T* summed = rows_for<T>(device, c.sources, c.outputs);
    c.sum(device, true, summed, cotangent, c.outputs);
    if (of_weight && !c.sums_first()) {
      outer_rows(device, of_weight, c.sources, summed, c.outputs, c.x, c.inputs);
    }
    const Mapped<T> own = c.root_is_x ? to_root : Mapped<T>{};
    if (of_x) map_rows(device, of_x, c.sources, c.inputs, {summed, c.weight, c.outputs}, own);
  }
}

}  // namespace

void convolve(const Call& call, Device::Context& context) {
  Device device(context);
  with_float(input(call, kX), "x", [&](auto type) { forward<decltype(type)>(call, device); });
}

void convolve_gradient(const Call& call, Device::Context& context) {
  Device device(context);
  with_float(input(call, kX), "x", [&](auto type) { backward<decltype(type)>(call, device); });
}

}  // namespace xgnn::XGNN_TARGET
