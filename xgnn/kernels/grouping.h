// What the two sorts, in cpu/ and cuda/, are asked to do. Each offers
//
//   sort_edges(device, sides)     fills each side's arrays
//
// A bad index raises the CPU's alarm. A GPU cannot stop, so there it spoils the groupings, as
// xgnn/core/primitives/spoiled.py describes.
#pragma once

#include "device.h"

namespace xgnn::XGNN_TARGET {

#ifdef XGNN_CUDA
constexpr bool kCanRaise = false;
#else
constexpr bool kCanRaise = true;
#endif

constexpr int32_t kPadding = -1;
constexpr int32_t kBadIndex = -2;  // BAD_INDEX in xgnn/core/primitives/spoiled.py

// The caller's edges, and the arrays that group them by the end `own`. In a scatter `col` is null,
// and the one end stands for the other too.
template <class Index>
struct Side {
  const Index *own, *other;
  int32_t num_rows, num_cols;
  int32_t *index, *rowptr, *col, *perm;

  // The edge's row in 32 bits, or kPadding, or kBadIndex. It has no branch, so that a GPU overlaps
  // the loads of several edges and a CPU takes a vector of them.
  XGNN_INLINE int32_t row_of(int64_t id) const {
    const Index row = own[id], col = other[id];
    const bool valid = (row >= 0) & (row < num_rows) & (col >= 0) & (col < num_cols);
    const bool padded = (row == kPadding) | (col == kPadding);
    return valid ? row : padded ? kPadding : kBadIndex;
  }
};

// One grouping of the edges, or both.
template <class Index>
struct Sides {
  Side<Index> side[2];
  int count;
  int32_t num_edges;
  const int32_t* origin;  // null, or the offsets of a grouping that the edges were derived from

  XGNN_INLINE bool has_spoiled_origin() const { return origin && is_spoiled(origin); }
};

// For other kernels: orders `count` keys in [-1, num_rows) by `perm`, with -1 last.
void sort_by_key(Device& device, const int32_t* keys, int32_t count, int32_t num_rows,
                 int32_t* rowptr, int32_t* perm);

}  // namespace xgnn::XGNN_TARGET
