// The instructions of a sweep, as xgnn/core/primitives/encoding.py writes them.
//
// A *register* holds one row for each edge of a tile, as a dense [tile, width]. It is named by its
// first column in the *file* of all registers, and starts at column * tile.
#pragma once

#include "../rows.h"

namespace xgnn::XGNN_TARGET {

// Saved exports hold these numbers, so a new one goes last. The order is that of OPCODES.
enum class Op : int32_t {
  // out = f(a, b, c, d). An operand ~column is one number for every place.
  kNeg,
  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kSqrt,
  kSin,
  kCos,
  kTanh,
  kSigmoid,
  kSoftplus,
  kErf,
  kAdd,
  kSub,
  kMul,
  kDiv,
  kPow,
  kLess,
  kLessEqual,
  kEqual,
  kWhere,
  kWhereLess,  // a < b ? c : d
  kWhereLessEqual,
  kWhereEqual,
  // out = the float64 whose low and high words are a and b
  kNumber,
  // out = a row of array a
  kSource,
  kTarget,
  kEdge,
  kShared,
  // out = f(a), where a has b columns
  kSpread,
  kTotal,
  kPeak,
  kCopyColumns,  // e columns, from column c of a to column d of out
  kAddColumns,
  kProduct,  // with array c
  // Sinks of a, or of a and b. `out` numbers the first output.
  kToEdges,
  kSumRows,
  kMaxRows,
  kSoftmaxRows,
  kSumAll,
  kOuter,  // a has c columns
  kCount,
};

XGNN_INLINE bool is_elementwise(Op op) { return op <= Op::kWhereEqual; }

// `Reader` rewrites two things: a sink's `e` becomes the start of its state, and the numbers of
// arrays and outputs become indices into `Plan::buffers`.
struct Instruction {
  Op op;
  int32_t width, out, a, b, c, d, e;
};

struct Buffer {
  void* data;
  DType dtype;
};

// A row is summed in chunks of this many edges, counted from its start.
constexpr int kSweepChunk = 256;

// A checked program with its arrays, and the memory that all teams share.
template <class A>
struct Plan {
  // The first `num_prepared` do not depend on the edge, and the sinks are repeated at the end.
  const Instruction* code;
  const Buffer* buffers;
  int32_t num_prepared, num_instructions, num_sinks;
  Rows rows;
  bool by_source;

  // A team's memory: the file, then the states of the current row, then the sums over all edges.
  int32_t tile, columns, row_values, total_values;

  int32_t items;     // the number of runs that the sorted edges are cut into
  A* chunks;         // [slots, row_values]: the states of the chunks of long rows
  double* partials;  // [items, total_values]
};

// The slot that holds a chunk's state. Cut the sorted edges into windows of kSweepChunk: at most
// one long row starts in each, and at most one later chunk does. So two slots for each window are
// enough.
XGNN_INLINE int32_t slot_of(int32_t row_begin, int32_t chunk_begin) {
  return 2 * (chunk_begin / kSweepChunk) + (chunk_begin == row_begin);
}

}  // namespace xgnn::XGNN_TARGET
