// The products of a tile on the CPU.
#pragma once

#include "../block_product.h"

namespace xgnn::XGNN_TARGET {

// A block is kOuterRows rows of up to kBlockVectors vectors.
constexpr int kOuterRows = 4, kBlockVectors = kVectorBytes == 64 ? 4 : 3;

// `multiply_block` for any number of vectors, and for the rows up to the next multiple of
// kOuterRows.
template <class A, class Finish>
XGNN_INLINE void multiply_blocks(Factor<A> left, Factor<A> right, int rows, int vectors, int depth,
                                 Finish finish) {
  int64_t first = 0;
  while (first < vectors) {
    const auto panel = [&](auto size) XGNN_INLINE_LAMBDA {
      for (int64_t row = 0; row < rows; row += kOuterRows) {
        multiply_block<kOuterRows, size(), Simd<A>>(
            [&](int i, int j, Simd<A> sum) XGNN_INLINE_LAMBDA { finish(row + i, first + j, sum); },
            Factors<A>{{left.data + row * left.across, left.across, left.along},
                       {right.data + first * right.across, right.across, right.along},
                       depth});
      }
      first += size();
    };
    // In a block of one vector each addition waits for the one before, so it is the last resort.
    const int64_t rest = vectors - first;
    if (rest >= kBlockVectors && rest != kBlockVectors + 1) {
      panel(std::integral_constant<int, kBlockVectors>{});
    } else if (rest >= 2) {
      panel(std::integral_constant<int, 2>{});
    } else {
      panel(std::integral_constant<int, 1>{});
    }
  }
}

// A matrix is laid out as [vectors, inputs, kSimd]. The last vector ends with the last column, and
// so overlaps the one before. A matrix that is narrower than a vector repeats its last column.
template <class A>
struct Packing {
  int32_t inputs, outputs;

  int32_t vectors() const { return (outputs + kSimd<A> - 1) / kSimd<A>; }
  int64_t size() const { return int64_t{vectors()} * inputs * kSimd<A>; }
  int64_t runs() const { return int64_t{vectors()} * inputs; }

  // Calls body(place in the layout, place in the matrix) for the values of a run.
  template <class Body>
  XGNN_INLINE void each(int64_t run, Body body) const {
    const int64_t first = greater<int64_t>(lesser<int64_t>(run / inputs * kSimd<A>, last()), 0);
    const int64_t row = run % inputs * outputs;
    for (int i = 0; i < kSimd<A>; ++i) {
      body(run * kSimd<A> + i, row + lesser<int64_t>(first + i, outputs - 1));
    }
  }

  int64_t last() const { return outputs - kSimd<A>; }
};

// out[rows, outputs] = x[rows, inputs] times the matrix.
template <class A>
XGNN_ROUTINE void multiply(const Solo&, A* out, const A* x, const A* matrix, int rows, int inputs,
                           int outputs) {
  const Packing<A> packing{inputs, outputs};
  const Factor<A> left{x, inputs, 1}, right{matrix, int64_t{inputs} * kSimd<A>, kSimd<A>};
  if (outputs >= kSimd<A>) {
    multiply_blocks(left, right, rows, packing.vectors(), inputs,
                    [&](int64_t row, int64_t j, Simd<A> sum) XGNN_INLINE_LAMBDA {
                      put(out + row * outputs + lesser(j * kSimd<A>, packing.last()), sum);
                    });
    return;
  }
  constexpr int kRows = 8;
  for (int row = 0; row < rows && outputs; row += kRows) {
    A narrow[kRows * kSimd<A>];  // each row overwrites the spare lanes of the one before
    multiply_block<kRows, 1, Simd<A>>([&](int i, int, Simd<A> sum)
                                          XGNN_INLINE_LAMBDA { put(narrow + i * outputs, sum); },
                                      Factors<A>{{x + row * inputs, inputs, 1}, right, inputs});
    memcpy(out + row * outputs, narrow, sizeof(A) * kRows * outputs);
  }
}

// sums[i, j] += the sum over the rows of left[row, i] * right[row, j]. `sums` is padded to whole
// blocks. Reads past the end of a factor's row only affect that padding.
template <class A>
XGNN_ROUTINE void add_outer(const Solo&, A* sums, const A* left, const A* right, int rows,
                            int height, int width) {
  const int vectors = (width + kSimd<A> - 1) / kSimd<A>;
  multiply_blocks<A>({left, 1, height}, {right, kSimd<A>, width}, height, vectors, rows,
                     [&](int64_t i, int64_t j, Simd<A> sum) XGNN_INLINE_LAMBDA {
                       A* address = sums + (i * vectors + j) * kSimd<A>;
                       put(address, get<Simd<A>>(address) + sum);
                     });
}

}  // namespace xgnn::XGNN_TARGET
