// How a team (../team.h) works on the registers of a tile. Each target offers:
//
//   Simd<A>, kSimd<A>                        what one member computes at once, and its length
//   get<E>(address), put(address, value)     for A, or a Simd<A>
//   fetch<E>(address), stash(address, value) the same for an array of any stored type
//   flat<A>(team, count, body)               body(i) for each Simd<A> of a register's first values
//   with_operands(body, Operand<A>...)       body(operands...), each in the form that is fastest
//   gather(team, ...)                        rows of an array, with zeros for row -1
//   each_row(team, rows, width, body)        body(row, lanes), with lanes to suit the width
//   all_lanes(team)
//   lanes.each<A>(width, body)               body(column, E{}) for each E that the member owns
//   lanes.each_few<A>(width, body)           body(column, E{}, n) for n neighbouring E at once
//   fold_groups(team, ...)                   reduces groups of neighbours, in a fixed order
//   multiply(...), add_outer(...), Packing   products with a matrix, and that matrix's layout
//   multiply_add(a, b, c), with_vectors(...) for the blocks of ../block_product.h
//   math::exp and the other functions
//   uploaded(device, values)                 a host vector's values, where a kernel can read them
//   Limits, and sweep_teams(device, ...)     sizes, and the scheduler that gives a team its memory
#pragma once

#include "../team.h"

namespace xgnn::XGNN_TARGET {

constexpr int64_t rounded_up(int64_t value, int64_t unit) {
  return (value + unit - 1) / unit * unit;
}

// The edges of a tile. An index that is out of range is -1.
struct TileEdges {
  static constexpr int kMost = 128;
  static constexpr int32_t kGoesOn = -2, kEndsRow = -1;

  int32_t near[kMost], far[kMost], id[kMost];
  int32_t closes[kMost];  // one of the above, or the slot of the chunk that the edge ends
  int32_t opens[kMost];   // whether the edge starts a chunk
};

// Which row of an array each edge of a tile takes.
struct Gather {
  const int32_t* rows;   // null for row 0
  const int32_t* later;  // null, or the unchecked rows of the next tile, as a hint

  XGNN_INLINE int64_t operator[](int t) const { return rows ? rows[t] : 0; }
};

}  // namespace xgnn::XGNN_TARGET

#ifdef XGNN_CUDA
#include "../cuda/functions.h"
#include "../cuda/tile.h"
#else
#include "../cpu/functions.h"
#include "../cpu/multiply.h"
#include "../cpu/tile.h"
#endif
