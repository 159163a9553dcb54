// The row algorithm, for every target.
//
// A *lane group* owns a tile of one row's features: part of a warp under CUDA, a block of SIMD
// registers on the CPU. A *row program* says what to do with the row's edges:
//
//   State start(lanes)                    the result of no edges
//   Term fetch(lanes, edge)               reads what the edge contributes
//   void add(lanes, state, term)
//   void merge(lanes, state, later)       appends the state of the edges that follow
//   void finish(lanes, state, row)        writes the result
//   void prefetch(lanes, edge)            a hint; only the CPU calls it
//
// A long row is cut into chunks of kChunk edges, counted from the row's start, and the chunks are
// merged in order. So the order of a sum depends on the row alone: not on other rows, on padding or
// on the number of threads.
//
// Chunks after a row's first run beforehand, in parallel, into scratch memory. Cut the sorted edges
// into windows of kChunk: at most one later chunk starts in each, and it belongs to the row that
// holds the window's first edge. So the window numbers the chunk, and no list of hubs is needed.
#pragma once

#include "pack.h"

namespace xgnn::XGNN_TARGET {

// `near` is the end whose row is being computed, and `far` the other. In a pass over edges, `near`
// is the target.
struct Edge {
  int32_t near, far;
  int64_t id;
};

// Where the CPU notes that it met a bad index. Null under CUDA.
struct Alarm {
  int* raised;

  XGNN_INLINE void raise() const {
#ifndef XGNN_CUDA
    __atomic_store_n(raised, 1, __ATOMIC_RELAXED);
#endif
  }
};

XGNN_INLINE bool within(int32_t index, int32_t bound) {
  return static_cast<uint32_t>(index) < static_cast<uint32_t>(bound);
}

// The last row in [0, num_rows) that starts at or before `position`, or 0.
XGNN_INLINE int32_t row_holding(const int32_t* rowptr, int32_t num_rows, int32_t position) {
  int32_t low = 0, high = num_rows;
  while (high - low > 1) {
    const int32_t middle = low + (high - low) / 2;
    if (rowptr[middle] <= position) {
      low = middle;
    } else {
      high = middle;
    }
  }
  return low;
}

// Which rows a program computes, and which ids of an edge it reads.
struct Walk {
  bool by_source;
  bool needs_far, needs_id;
  bool loops;  // an edge from i to i, with id num_edges + i, replaces the stored ones
};

// Whether a program reads something. Stating it at compile time takes a test out of the inner loop.
enum class Reads { kNever, kAlways, kIfThere };

template <Reads kReads>
XGNN_INLINE bool reads(const void* array) {
  return kReads == Reads::kIfThere ? array != nullptr : kReads == Reads::kAlways;
}

struct Rows {
  const int32_t *rowptr, *col, *perm;
  int32_t num_rows, num_cols, num_edges;
  bool loops;
  Alarm alarm;

  static Rows of(const Graph& graph, Walk walk, Alarm alarm) {
    const Grouping& near = walk.by_source ? graph.by_source : graph.by_target;
    const Grouping& far = walk.by_source ? graph.by_target : graph.by_source;
    const bool needs_far = walk.needs_far || walk.loops;
    if (!graph.by_source.rowptr && (walk.by_source || needs_far)) reject("by_source is missing");
    return {near.rowptr,
            needs_far ? near.col : nullptr,
            walk.needs_id ? near.perm : nullptr,
            near.num_rows,
            needs_far ? far.num_rows : 1,
            graph.num_edges,
            walk.loops,
            alarm};
  }

  // The CPU checks the offsets beforehand. CUDA cannot, so it keeps each within the edges.
  XGNN_INLINE int32_t offset(int32_t row) const {
#ifdef XGNN_CUDA
    return lesser(greater(rowptr[row], 0), num_edges);
#else
    return rowptr[row];
#endif
  }

  template <class Program>
  XGNN_INLINE Edge at(int32_t row, int64_t position) const {
    return {row, reads<Program::kFar>(col) ? col[position] : 0,
            reads<Program::kId>(perm) ? perm[position] : position};
  }

  template <class Program>
  XGNN_INLINE bool counts(const Edge& edge) const {
    if (__builtin_expect((Program::kFar != Reads::kNever && !within(edge.far, num_cols)) ||
                             (Program::kId != Reads::kNever && !within(edge.id, num_edges)),
                         0)) {
      alarm.raise();
      return false;
    }
    // One comparison: without `loops`, the mask makes it one with -1.
    return !Program::kLoops || __builtin_expect(edge.far != (edge.near | (loops - 1)), 1);
  }
};

// Adds the edges at [begin, end) in order. Lanes::kBatch of them are fetched before the first is
// used, which hides a GPU's latency; the CPU prefetches Lanes::kAhead edges ahead instead.
template <class Program, class Lanes, class State>
XGNN_INLINE void add_edges(const Program& program, const Lanes& lanes, const Rows& rows,
                           int32_t row, int32_t begin, int32_t end, State& state) {
  constexpr int kBatch = Lanes::kBatch < Program::kBatch ? Lanes::kBatch : Program::kBatch;
  std::conditional_t<(kBatch > 1), int32_t, int64_t> position = begin;  // as suits the registers
  if constexpr (kBatch > 1) {
    for (; position + kBatch <= end; position += kBatch) {
      const auto edges =
          generate<kBatch>([&](int k) { return rows.at<Program>(row, position + k); });
      const auto live =
          generate<kBatch>([&](int k) { return rows.counts<Program>(edges.part[k]); });
      using Term = decltype(program.fetch(lanes, Edge{}));
      const auto terms = generate<kBatch>(
          [&](int k) { return live.part[k] ? program.fetch(lanes, edges.part[k]) : Term{}; });
      generate<kBatch>([&](int k) {
        if (live.part[k]) program.add(lanes, state, terms.part[k]);
        return 0;
      });
    }
  }
  const int32_t ahead = lesser(Lanes::kAhead, rows.num_edges - end);
  for (; position < end; ++position) {
    if constexpr (Lanes::kAhead > 0) {
      program.prefetch(lanes, rows.at<Program>(row, position + ahead));
    }
    const Edge edge = rows.at<Program>(row, position);
    if (rows.counts<Program>(edge)) program.add(lanes, state, program.fetch(lanes, edge));
  }
}

struct Chunk {
  int32_t row, begin, end;
  bool first;
};

template <int kChunk>
XGNN_INLINE Chunk first_chunk(const Rows& rows, int32_t row) {
  const int32_t begin = rows.offset(row);
  return {row, begin, lesser(rows.offset(row + 1), begin + kChunk), true};
}

// The later chunk that starts in a window. It is empty if there is none.
template <int kChunk>
XGNN_INLINE Chunk later_chunk(const Rows& rows, int32_t window) {
  const int32_t row = row_holding(rows.rowptr, rows.num_rows, window * kChunk);
  const int32_t start = rows.offset(row), begin = window * kChunk + start % kChunk;
  return {row, begin, begin > start ? lesser(rows.offset(row + 1), begin + kChunk) : begin, false};
}

// Computes one chunk. A later chunk is left in its window's slot of `partials`, which are `stride`
// apart; a first chunk collects those of its row, and finishes it.
template <int kChunk, class Program, class Lanes, class State>
XGNN_INLINE void run_chunk(const Program& program, const Lanes& lanes, const Rows& rows,
                           const Chunk& chunk, State* partials, int64_t stride) {
  State state = program.start(lanes);
  add_edges(program, lanes, rows, chunk.row, chunk.begin, chunk.end, state);
  if (!chunk.first) {
    partials[chunk.begin / kChunk * stride] = state;
    return;
  }
  const int32_t end = rows.offset(chunk.row + 1);
  for (int32_t begin = chunk.begin + kChunk; begin < end; begin += kChunk) {
    program.merge(lanes, state, partials[begin / kChunk * stride]);
  }
  if constexpr (Program::kLoops) {
    const Edge loop{chunk.row, chunk.row, int64_t{rows.num_edges} + chunk.row};
    if (rows.loops && chunk.row < rows.num_cols)
      program.add(lanes, state, program.fetch(lanes, loop));
  }
  program.finish(lanes, state, chunk.row);
}

// An *edge program* writes one result for each edge, in the caller's order:
//
//   void write(lanes, edge)
//   void pad(lanes, id)           for a padded edge
//   void prefetch(lanes, edge)
struct Edges {
  const int32_t *source, *target;
  int32_t num_sources, num_targets, num_edges;
  Alarm alarm;

  static Edges of(const Graph& graph, Alarm alarm) {
    const Grouping& sources = graph.by_source;
    return {sources.index,
            graph.by_target.index,
            sources.index ? sources.num_rows : 1,
            graph.by_target.num_rows,
            graph.num_edges,
            alarm};
  }

  XGNN_INLINE Edge at(int32_t id) const {
    return {target ? target[id] : id, source ? source[id] : 0, id};
  }
};

template <class Program, class Lanes>
XGNN_INLINE void run_edge(const Program& program, const Lanes& lanes, const Edges& edges,
                          int32_t id) {
  if constexpr (Lanes::kAhead > 0) {
    program.prefetch(lanes, edges.at(lesser(id + Lanes::kAhead, edges.num_edges - 1)));
  }
  const Edge edge = edges.at(id);
  if (__builtin_expect(within(edge.near, edges.num_targets) && within(edge.far, edges.num_sources),
                       1)) {
    program.write(lanes, edge);
  } else {
    if (edge.near != -1 && edge.far != -1) edges.alarm.raise();
    program.pad(lanes, id);
  }
}

// A graph without arrays, in which edge i reaches target i: an edge program then runs over nodes.
inline Graph one_edge_each(int32_t num_targets) {
  return {{}, {nullptr, nullptr, nullptr, nullptr, num_targets}, num_targets};
}

template <class T>
struct FillZeros {
  T* out;
  XGNN_INLINE void operator()(int64_t i) const { out[i] = T{}; }
};

// What a program declares about itself, unless it says otherwise.
template <class T>
struct ProgramOf {
  using Stored = T;
  static constexpr int kBatch = 1;       // how many edges' terms are worth holding in registers
  static constexpr bool kLoops = false;  // whether it can run with Walk::loops
  static constexpr bool kHeads = false;  // whether it has per-head values
  static constexpr Reads kFar = Reads::kIfThere, kId = Reads::kIfThere;  // of an `Edge`
  Features features;

  // Whether every result is a sum over a head, so that the head's first tile does all the work.
  bool whole_heads() const { return false; }
};

template <class Lanes>
using Values = typename Lanes::Values;  // one for each feature of the tile
template <class Lanes>
using PerHead = typename Lanes::PerHead;  // one for each head of the tile

}  // namespace xgnn::XGNN_TARGET
