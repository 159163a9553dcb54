// The table of kernels. Each is a function of this name in one of the .cu files in this folder.
#pragma once

// clang-format off
#define XGNN_KERNELS(X) \
  X(group) X(group_both) X(expand) X(contract) X(fold) \
  X(softmax) X(softmax_gradient) X(attention) X(attention_gradient) \
  X(product_rows) X(product_pattern) X(product_values) \
  X(neighbors) X(neighbor_rows) X(neighbor_lists) \
  X(farthest) X(match) X(fit) X(narrow) X(sweep) \
  X(affine) X(affine_gradient) X(convolve) X(convolve_gradient) X(ensure) \
  X(cell_rows) X(cell_lists) X(pair_sum)
// clang-format on
