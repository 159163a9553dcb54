// The innermost step of a matrix product: a block of the result stays in registers, and each of its
// entries takes its terms in order. So an entry does not depend on where it lies in a block.
#pragma once

#include "pack.h"

#ifdef XGNN_CUDA
#include "cuda/tile.h"
#else
#include "cpu/tile.h"
#endif

namespace xgnn::XGNN_TARGET {

// A factor, whose value or vector (i, k) lies at  data + i * across + k * along.
template <class A>
struct Factor {
  const A* data;
  int64_t across, along;
};

// Its entry (i, j) is the sum over k < depth of left(i, k) * right(j, k).
template <class A>
struct Factors {
  Factor<A> left, right;
  int depth;
};

// Adds up the products, and calls finish(i, j, sum) for each entry of the block. The right factors
// are read as values of type E.
template <int kRows, int kVectors, class E, class Finish, class... A>
XGNN_INLINE void multiply_block(Finish finish, Factors<A>... products) {
  E sums[kRows][kVectors];
  const auto each = [](auto body) XGNN_INLINE_LAMBDA {
    generate<kRows * kVectors>(
        [&](int at) XGNN_INLINE_LAMBDA { return body(at / kVectors, at % kVectors), 0; });
  };
  const auto add = [&](auto left, auto right, int depth) XGNN_INLINE_LAMBDA {
    XGNN_UNROLL_TWICE
    for (int k = 0; k < depth; ++k, left.data += left.along, right.data += right.along) {
      const auto row = generate<kVectors>(
          [&](int j) XGNN_INLINE_LAMBDA { return get<E>(right.data + j * right.across); });
      each([&](int i, int j) XGNN_INLINE_LAMBDA {
        const E factor = broadcast<E>(left.data[i * left.across]);
        sums[i][j] = multiply_add(factor, row.part[j], sums[i][j]);
      });
    }
  };
  each([&](int i, int j) XGNN_INLINE_LAMBDA { sums[i][j] = E{}; });
  (add(products.left, products.right, products.depth), ...);
  each([&](int i, int j) XGNN_INLINE_LAMBDA { finish(i, j, sums[i][j]); });
}

}  // namespace xgnn::XGNN_TARGET
