// Runs a program over a run of the sorted edges, one tile at a time.
#pragma once

#include "reductions.h"
#include "steps.h"

namespace xgnn::XGNN_TARGET {

template <class A, class Team>
class Interpreter {
 public:
  XGNN_INLINE Interpreter(const Team& team, const Plan<A>& plan, A* memory, TileEdges& tile)
      : team_(team), plan_(plan), file_{memory, plan.tile}, tile_(tile) {}

  XGNN_INLINE void run(int32_t item, Stop stop) {
    const int32_t begin = start_of(item), end = start_of(item + 1);
    double* partial = plan_.partials + int64_t{item} * plan_.total_values;
    for (int i = team_.rank; i < plan_.total_values; i += team_.size) partial[i] = totals()[i] = 0;
    if (begin >= end) return;
    int32_t row = row_holding(plan_.rows.rowptr, plan_.rows.num_rows, begin);
    // Round 0 runs the prepared instructions, on a whole tile.
    for (int32_t round = 0, position = begin; position < end; ++round) {
      const int count = round ? lesser(plan_.tile, end - position) : plan_.tile;
      if (round) find_edges(row, begin, position, count);
      run_code(round ? plan_.num_prepared : 0, round ? plan_.num_instructions : plan_.num_prepared,
               position, count);
      if (round) position += count;
      if (round % kRoundsPerSum == kRoundsPerSum - 1 || position == end) {
        for (int i = team_.rank; i < plan_.total_values; i += team_.size) {
          partial[i] += totals()[i];
          totals()[i] = 0;
        }
        if (stop.requested()) return;
      }
    }
  }

 private:
  // After this many tiles, their sum in type A is added to a float64 total.
  static constexpr int kRoundsPerSum = 64;

  XGNN_INLINE A* states() const { return file_[plan_.columns]; }
  XGNN_INLINE A* totals() const { return states() + plan_.row_values; }

  // Items share the edges evenly, but each starts where a chunk does. Padding plays no part.
  XGNN_INLINE int32_t start_of(int32_t item) const {
    const Rows& rows = plan_.rows;
    if (rows.num_rows == 0 || is_spoiled(rows.rowptr)) return 0;
    const int32_t first = rows.offset(0), last = rows.offset(rows.num_rows);
    const int64_t share = (last - first + plan_.items - 1) / plan_.items;
    const int64_t even = first + item * greater<int64_t>(share, Limits::kLeastEdges);
    if (even >= last) return last;
    const int32_t position = even, row = row_holding(rows.rowptr, rows.num_rows, position);
    const int32_t into = greater(position - rows.offset(row), 0) % kSweepChunk;
    return into ? lesser(position - into + kSweepChunk, rows.offset(row + 1)) : position;
  }

  // The row that holds the position, which is this one or a later one.
  XGNN_INLINE int32_t row_from(int32_t row, int32_t position) const {
    const Rows& rows = plan_.rows;
    for (int64_t stride = 1; row + 1 < rows.num_rows && rows.offset(row + 1) <= position;) {
      const bool leaps = row + stride < rows.num_rows && rows.offset(row + stride) <= position;
      row += leaps ? stride : 1;
      stride = leaps ? 2 * stride : 1;
    }
    return row;
  }

  XGNN_INLINE int32_t checked(int32_t index, int32_t bound) const {
    if (__builtin_expect(within(index, bound), 1)) return index;
    plan_.rows.alarm.raise();
    return -1;
  }

  XGNN_INLINE void find_edges(int32_t& row, int32_t begin, int32_t first, int count) const {
    const Rows rows = plan_.rows;
    for (int t = team_.rank; t < count; t += team_.size) {
      const int32_t position = first + t;
      row = row_from(row, position);
      const int32_t row_begin = lesser(rows.offset(row), position), row_end = rows.offset(row + 1);
      const int32_t into = static_cast<uint32_t>(position - row_begin) % kSweepChunk;
      const bool closes = position + 1 == row_end || into == kSweepChunk - 1;
      const bool is_long = row_end - row_begin > kSweepChunk;
      tile_.near[t] = row;
      tile_.far[t] = rows.col ? checked(rows.col[position], rows.num_cols) : 0;
      tile_.id[t] = rows.perm ? checked(rows.perm[position], rows.num_edges) : position;
      tile_.opens[t] = into == 0 || position == begin;
      tile_.closes[t] = !closes   ? TileEdges::kGoesOn
                        : is_long ? slot_of(row_begin, position - into)
                                  : TileEdges::kEndsRow;
    }
  }

  XGNN_INLINE void run_code(int first, int last, int32_t position, int count) const {
    bool was_elementwise = false;
    for (int at = first; at < last; ++at) {
      const Instruction step = plan_.code[at];
      if (!was_elementwise || !is_elementwise(step.op)) team_.sync();
      was_elementwise = is_elementwise(step.op);
      if (was_elementwise) {
        run_elementwise(team_, file_, step, count);
      } else {
        run_other(step, position, count);
      }
    }
    team_.sync();
  }

  XGNN_INLINE Gather gather_for(Op op, int32_t position, int count) const {
    const Rows& rows = plan_.rows;
    const bool has_next = position + 2 * count <= rows.num_edges;
    const auto later = [&](const int32_t* index) {
      return index && has_next ? index + position + count : nullptr;
    };
    if (op == Op::kShared) return {};
    if (op == Op::kEdge) return {tile_.id, later(rows.perm)};
    if ((op == Op::kSource) == plan_.by_source) return {tile_.near, nullptr};
    return {tile_.far, later(rows.col)};
  }

  XGNN_INLINE void run_other(const Instruction& step, int32_t position, int count) const {
    const int width = step.width;
    if (width == 0) return;
    switch (step.op) {
      case Op::kNumber: {
        const uint64_t bits = uint64_t{uint32_t(step.b)} << 32 | uint32_t(step.a);
        return fill<A>(team_, file_[step.out], count * width, bit_cast<double>(bits));
      }
      case Op::kSource:
      case Op::kTarget:
      case Op::kEdge:
      case Op::kShared:
        return load_rows(team_, file_[step.out], plan_.buffers[step.a],
                         gather_for(step.op, position, count), count, width);
      case Op::kSpread:
        return spread(team_, file_[step.out], file_[step.a], count * step.b, width / step.b);
      case Op::kTotal:
        return fold_groups<A>(team_, file_[step.out], file_[step.a], count * width, step.b / width,
                              0, Plus{});
      case Op::kPeak:
        return fold_groups<A>(team_, file_[step.out], file_[step.a], count * width, step.b / width,
                              -INFINITY, LargerOrNan{});
      case Op::kCopyColumns:
        return move_columns<false>(team_, file_, step, count);
      case Op::kAddColumns:
        return move_columns<true>(team_, file_, step, count);
      case Op::kProduct:
        return multiply(team_, file_[step.out], file_[step.a],
                        static_cast<const A*>(plan_.buffers[step.c].data), count, step.b, width);
      case Op::kToEdges:
        return each_row(team_, count, width, [&](auto t, auto lanes) {
          if (tile_.id[t] < 0) return;
          store_row(lanes, plan_.buffers[step.out], tile_.id[t], file_[step.a] + t * width, width);
        });
      case Op::kSumAll:
        return add_rows(team_, totals() + step.e, file_[step.a], count, width);
      case Op::kOuter:
        return add_outer(team_, totals() + step.e, file_[step.a], file_[step.b], count, step.c,
                         width);
      default:
        return with_reduction(step.op, [&](auto reduction) {
          const A* second = file_[step.op == Op::kSoftmaxRows ? step.b : step.a];
          reduce_rows<decltype(reduction)>(team_, plan_, step, tile_, count, file_[step.a], second,
                                           states() + step.e);
        });
    }
  }

  const Team& team_;
  const Plan<A>& plan_;
  const File<A> file_;
  TileEdges& tile_;
};

}  // namespace xgnn::XGNN_TARGET
