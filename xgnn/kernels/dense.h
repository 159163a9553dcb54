// Products of arrays that have a row for each node with small matrices, and their transposes.
//
// Both cut their result into blocks that fit the registers. A last block that would stick out steps
// back to overlap the one before, so nothing is padded, copied or read past its end.
#pragma once

#include "sweep/tile.h"
// This header uses what the target's tile.h defines, so it comes after it.
#include "block_product.h"

namespace xgnn::XGNN_TARGET {

constexpr int kDenseThreads = 128;
constexpr int kTileRows = 48;  // this many rows of two 64-wide arrays fit the L1 cache

// The number of columns of a weight matrix. The limit keeps every count of blocks within 32 bits.
inline int32_t columns_of(const Array& matrix, const char* name) {
  const int32_t rows = rows_of(matrix, name);
  if (matrix.rank != 2 || std::max<int64_t>(rows, matrix.shape[1]) > 1 << 15) {
    reject("%s must be a matrix of at most 32,768 rows and columns", name);
  }
  return matrix.shape[1];
}

// The outputs of a gradient kernel: one for each input from `first` on, if its bit is in `wanted`.
template <class A>
struct Gradients {
  const Call& call;
  int wanted, first;

  A* of(int field, int32_t rows, int32_t width) const {
    if (!(wanted >> (field - first) & 1)) return nullptr;
    require(input(call, field), "an input whose gradient is wanted");
    return required<A>(output(call, field - first), "a gradient", rows, width);
  }
};

// A result of `height` by `width`, in blocks of kRows rows by kVectors values of type E.
template <class A, int kHeight, class E, int kParts>
struct Blocks {
  using Element = E;
  static constexpr int kRows = kHeight, kVectors = kParts, kLanes = sizeof(E) / sizeof(A);
  static constexpr int kColumns = kVectors * kLanes, kValues = kRows * kColumns;

  int32_t height, width;

  XGNN_ANYWHERE int32_t down() const { return (height + kRows - 1) / kRows; }
  XGNN_ANYWHERE int32_t across() const { return (width + kColumns - 1) / kColumns; }
  XGNN_INLINE int32_t first_row(int32_t block) const {
    return lesser(block * kRows, height - kRows);
  }
  XGNN_INLINE int32_t first_column(int32_t block) const {
    return greater(lesser(block * kColumns, width - kColumns), 0);
  }
  // From one vector of a block to the next.
  XGNN_INLINE int32_t step() const { return lesser(kLanes, width - kLanes); }
};

// Calls body(blocks), with the largest blocks that fit a result which is not empty.
template <class A, class Body>
void with_blocks(int32_t height, int32_t width, Body body) {
  with_vectors<A>(width, [&]<class E, int kVectors>(Pack<E, kVectors>*) {
    if (height >= 6) return body(Blocks<A, 6, E, kVectors>{height, width});
    body(Blocks<A, 1, E, kVectors>{height, width});
  });
}

// Rows of `width` values times a matrix of `width` rows. Without rows, the product is 0.
template <class A>
struct Mapped {
  const A *rows = nullptr, *matrix = nullptr;
  int32_t width = 0;
};

template <class A>
struct Transpose {
  const A* matrix;
  A* out;
  int32_t height, width, runs;

  XGNN_INLINE void operator()(int64_t item) const {
    const int64_t column = item / runs, first = item % runs * Device::kRun;
    const int64_t end = lesser<int64_t>(first + Device::kRun, height);
    for (int64_t row = first; row < end; ++row) {
      out[column * height + row] = matrix[row * width + column];
    }
  }
};

// The `Mapped` of rows times the transpose of a weight [outputs, width], as a linear map has it.
template <class A>
Mapped<A> by_weight(Device& device, const A* rows, const A* weight, int32_t outputs,
                    int32_t width) {
  A* matrix = device.scratch<A>(int64_t{outputs} * width);
  const int32_t runs = (outputs + Device::kRun - 1) / Device::kRun;
  device.each(int64_t{width} * runs, Transpose<A>{weight, matrix, outputs, width, runs}, outputs);
  return {rows, matrix, width};
}

template <class A, class Layout>
struct MapTile {
  static constexpr int kBlocks = kTileRows / Layout::kRows;
  Layout blocks;
  Mapped<A> first, second;
  const A* bias;
  A* out;

  template <class Team>
  XGNN_INLINE void operator()(const Team& team, int64_t tile) const {
    using E = typename Layout::Element;
    const uint32_t across = blocks.across(), step = blocks.step();
    const uint32_t count = lesser<int32_t>(blocks.down() - tile * kBlocks, kBlocks) * across;
    for (uint32_t at = team.rank; at < count; at += team.size) {
      const int32_t block = tile * kBlocks + at / across;
      const int64_t row = blocks.first_row(block), column = blocks.first_column(at % across);
      const auto factors = [&](const Mapped<A>& x) -> Factors<A> {
        if (x.width == 0) return {};
        return {
            {x.rows + row * x.width, x.width, 1}, {x.matrix + column, step, blocks.width}, x.width};
      };
      const int repeated = block * Layout::kRows - row;
      A* corner = out + row * blocks.width + column;
      multiply_block<Layout::kRows, Layout::kVectors, E>(
          [&](int i, int j, E sum) XGNN_INLINE_LAMBDA {
            if (bias) sum += get<E>(bias + column + j * step);
            if (i >= repeated) put(corner + int64_t{i} * blocks.width + j * step, sum);
          },
          factors(first), factors(second));
    }
  }
};

// out[rows, width] = first + second + bias, where the bias may be null.
template <class A>
void map_rows(Device& device, A* out, int32_t rows, int32_t width, Mapped<A> first,
              Mapped<A> second = {}, const A* bias = nullptr) {
  if (rows == 0 || width == 0) return;
  const int64_t work = int64_t{rows} * width * (int64_t{first.width} + second.width + 16) / 4;
  with_blocks<A>(rows, width, [&](auto blocks) {
    teams<kDenseThreads>(device, {(rows + kTileRows - 1) / kTileRows, work, kDenseThreads},
                         MapTile<A, decltype(blocks)>{blocks, first, second, bias, out});
  });
}

// The rows are cut into *shares*. Each share has its own partial sums, stored block by block, and
// the shares are then added in order. So the order of a sum depends only on the number of rows.
template <class A, class Layout>
struct OuterSums {
  using E = typename Layout::Element;
  Layout blocks;
  const A *left, *right;
  int32_t rows, share, shares;
  A *partials, *out;

  XGNN_ANYWHERE int64_t size() const {
    return int64_t{blocks.down()} * blocks.across() * Layout::kValues;
  }

  XGNN_INLINE static int place(int i, int j) { return i * Layout::kColumns + j * Layout::kLanes; }
};

template <class A, class Layout>
struct SumShare : OuterSums<A, Layout> {
  template <class Team>
  XGNN_INLINE void operator()(const Team& team, int64_t item) const {
    const int64_t begin = item * this->share,
                  end = lesser<int64_t>(begin + this->share, this->rows);
    const uint32_t count = this->blocks.down() * this->blocks.across();
    for (int64_t row = begin; row < end; row += kTileRows) {
      for (uint32_t at = team.rank; at < count; at += team.size) {
        A* sums = this->partials + item * this->size() + int64_t{at} * Layout::kValues;
        add_tile(sums, at, row, lesser<int64_t>(end - row, kTileRows), row == begin);
      }
    }
  }

  XGNN_INLINE void add_tile(A* sums, uint32_t at, int64_t row, int depth, bool is_first) const {
    using E = typename Layout::Element;
    const Layout& blocks = this->blocks;
    const int32_t column = blocks.first_column(at % blocks.across());
    const Factor<A> right{this->right + row * blocks.width + column, blocks.step(), blocks.width};
    const auto add = [&](Factor<A> left) XGNN_INLINE_LAMBDA {
      multiply_block<Layout::kRows, Layout::kVectors, E>(
          [&](int i, int j, E sum) XGNN_INLINE_LAMBDA {
            A* address = sums + this->place(i, j);
            put(address, is_first ? sum : get<E>(address) + sum);
          },
          Factors<A>{left, right, depth});
    };
    if (const A one = 1; Layout::kRows == 1 && !this->left) return add({&one, 0, 0});
    const int32_t first = blocks.first_row(at / blocks.across());
    add({this->left + row * blocks.height + first, 1, blocks.height});
  }
};

// An item is a row of the result.
template <class A, class Layout>
struct AddShares : OuterSums<A, Layout> {
  template <class Team>
  XGNN_INLINE void operator()(const Team& team, int64_t row) const {
    using E = typename Layout::Element;
    const Layout& blocks = this->blocks;
    const int64_t block = row / Layout::kRows, size = this->size();
    for (int32_t at = team.rank; at < blocks.across(); at += team.size) {
      const A* sums = this->partials + (block * blocks.across() + at) * Layout::kValues;
      for (int j = 0; j < Layout::kVectors; ++j) {
        const A* first = sums + this->place(row - blocks.first_row(block), j);
        E sum{};
        for (int32_t i = 0; i < this->shares; ++i) sum += get<E>(first + i * size);
        put(this->out + row * blocks.width + blocks.first_column(at) + j * blocks.step(), sum);
      }
    }
  }
};

// out[height, width] = the transpose of left[rows, height] times right[rows, width]. A null `left`
// stands for one column of ones, which gives the sum of the rows of `right`.
template <class A>
void outer_rows(Device& device, A* out, int32_t rows, const A* left, int32_t height, const A* right,
                int32_t width) {
  // `for_outer` in xgnn/core/primitives/scratch.py repeats these.
  constexpr int32_t kMostShares = 64, kLeastShare = 3 * kTileRows;
  if (height == 0 || width == 0) return;
  const int32_t share = std::max(kLeastShare, (rows + kMostShares - 1) / kMostShares);
  const int32_t shares = (int64_t{rows} + share - 1) / share;
  with_blocks<A>(height, width, [&]<class Layout>(Layout blocks) {
    OuterSums<A, Layout> sums{blocks, left, right, rows, share, shares, nullptr, out};
    sums.partials = device.scratch<A>(shares * sums.size());
    const int64_t work = int64_t{rows} * width * (height + 16) / 4;
    teams<kDenseThreads>(device, {shares, work, kDenseThreads}, SumShare<A, Layout>{sums});
    teams<kDenseThreads>(device, {height, shares * sums.size(), blocks.across()},
                         AddShares<A, Layout>{sums});
  });
}

}  // namespace xgnn::XGNN_TARGET
