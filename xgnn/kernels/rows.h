// The row algorithm, for every target.
//
// A *lane group* owns a tile of one row's features: up to 32 threads under CUDA, a block of SIMD
// registers on the CPU. A *row program* says what to do with the row's edges:
//
//   State start(lanes)                    the result of no edges
//   Term fetch(lanes, edge)               only loads: a GPU calls it for edges that it then drops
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

// A GPU cannot raise, so a grouping that was built from a bad index says so in its first offset.
XGNN_INLINE bool is_spoiled(const int32_t* rowptr) { return rowptr[0] < 0; }

XGNN_INLINE bool within(int32_t index, int32_t bound) {
  return static_cast<uint32_t>(index) < static_cast<uint32_t>(bound);
}

// The last i in [0, count) whose ascending value(i) is at most `limit`, or 0.
template <class Value>
XGNN_INLINE int32_t last_at_most(int32_t count, int32_t limit, Value value) {
  int32_t low = 0, high = count;
  while (high - low > 1) {
    const int32_t middle = low + (high - low) / 2;
    if (value(middle) <= limit) {
      low = middle;
    } else {
      high = middle;
    }
  }
  return low;
}

// The last row in [0, num_rows) that starts at or before `position`, or 0.
XGNN_INLINE int32_t row_holding(const int32_t* rowptr, int32_t num_rows, int32_t position) {
  return last_at_most(num_rows, position, [&](int32_t row) { return rowptr[row]; });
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
  const int32_t *rowptr, *col, *perm;  // the last two only if the walk needs them
  int32_t num_rows, num_cols, num_edges;
  bool loops;
  bool cached;  // whether the CPU finds the far ends' rows in its cache without prefetching
  Alarm alarm;
  const int32_t *index, *order;  // the row at position p is index[order[p]], or index[p]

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
            false,
            alarm,
            near.index,
            near.perm};
  }

  // The CPU checks the offsets beforehand. CUDA cannot, so it keeps each within the edges.
  XGNN_INLINE int32_t offset(int32_t row) const {
#ifdef XGNN_CUDA
    return lesser(greater(rowptr[row], 0), num_edges);
#else
    return rowptr[row];
#endif
  }

  // How many edges ahead to prefetch, in a run that stops at `end`. 0 means not to prefetch.
  XGNN_INLINE int32_t ahead(int32_t distance, int32_t end) const {
    return cached ? 0 : lesser(distance, num_edges - end);
  }

  template <class Program>
  XGNN_INLINE Edge at(int32_t row, int64_t position) const {
    return {row, reads<Program::kFar>(col) ? col[position] : 0,
            reads<Program::kId>(perm) ? perm[position] : position};
  }

  // The edge with its indices clamped into range, so that it is safe to fetch. A valid edge is
  // unchanged.
  XGNN_INLINE Edge clamped(const Edge& edge) const {
    // Knowing that the result is not negative, the compiler finds addresses in fewer steps.
    auto below = [](uint32_t index, int32_t bound) -> int32_t {
      return lesser<uint32_t>(index, (bound - 1) & 0x7fffffff);
    };
    return {edge.near, below(edge.far, num_cols), below(edge.id, num_edges)};
  }

  template <class Program>
  XGNN_INLINE bool counts(const Edge& edge) const {
    if (__builtin_expect((Program::kFar != Reads::kNever && !within(edge.far, num_cols)) ||
                             (Program::kId != Reads::kNever && !within(edge.id, num_edges)),
                         0)) {
      alarm.raise();
      return false;
    }
    // Skips a stored self-loop if `loops` is set. If not, the mask turns the right side into -1,
    // which no node equals.
    return !Program::kLoops || __builtin_expect(edge.far != (edge.near | (loops - 1)), 1);
  }
};

// Adds the edges at [begin, end) in order. A GPU hides its latency by fetching a batch of them
// before it tests or uses any; a short batch repeats its last edge. The CPU prefetches instead.
template <class Program, class Lanes, class State>
XGNN_INLINE void add_edges(const Program& program, const Lanes& lanes, const Rows& rows,
                           int32_t row, int32_t begin, int32_t end, State& state) {
  constexpr int kBatch = Lanes::kBatch < Program::kBatch ? Lanes::kBatch : Program::kBatch;
  if constexpr (kBatch > 1) {
#ifdef XGNN_CUDA
#pragma unroll 1
#endif
    for (int32_t position = begin; position < end; position += kBatch) {
      const auto edges = generate<kBatch>([&](int k) {
        return rows.at<Program>(row, k ? lesser(position + k, end - 1) : position);
      });
      const auto terms = generate<kBatch>(
          [&](int k) { return program.fetch(lanes, rows.clamped(edges.part[k])); });
      // An edge that does not count is added too, to a copy that is then dropped. If the addition
      // were behind a branch, the compiler would move the edge's loads there as well.
      generate<kBatch>([&](int k) {
        const bool counts = position + k < end && rows.counts<Program>(edges.part[k]);
        State next = state;
        program.add(lanes.writing_if(counts), next, terms.part[k]);
        if (counts) state = next;
        return 0;
      });
    }
  } else {
    const int32_t ahead = rows.ahead(Lanes::kAhead, end);
    for (int64_t position = begin; position < end; ++position) {
      if constexpr (Lanes::kAhead > 0) {
        if (ahead) program.prefetch(lanes, rows.at<Program>(row, position + ahead));
      }
      const Edge edge = rows.at<Program>(row, position);
      if (rows.counts<Program>(edge)) program.add(lanes, state, program.fetch(lanes, edge));
    }
  }
}

struct Chunk {
  int32_t row, begin, end;
  bool first;
};

// The later chunk that starts in a window, given the row at the window's first position. It is
// empty if there is none.
template <int kChunk>
XGNN_INLINE Chunk later_chunk(const Rows& rows, int32_t row, int32_t window) {
  const int32_t start = rows.offset(row), begin = window * kChunk + start % kChunk;
  return {row, begin, begin > start ? lesser(rows.offset(row + 1), begin + kChunk) : begin, false};
}

// Adds the row's self-loop, if the walk has loops, to the state of its stored edges, and writes the
// result.
template <class Program, class Lanes, class State>
XGNN_INLINE void finish_row(const Program& program, const Lanes& lanes, const Rows& rows,
                            int32_t row, State& state) {
  if constexpr (Program::kLoops) {
    const Edge loop{row, row, int64_t{rows.num_edges} + row};
    if (rows.loops && row < rows.num_cols) program.add(lanes, state, program.fetch(lanes, loop));
  }
  program.finish(lanes, state, row);
}

// An *edge program* writes one result for each edge, in the caller's order:
//
//   void write(lanes, edge)
//   void pad(lanes, id)           for a padded edge
//   void prefetch(lanes, edge)
//
// An edge program that declares kHolds has a separate step that loads what all edges of a target
// share. The CPU can then take the edges row by row, and load the shared values once:
//
//   Shared hold(lanes, target)
//   void write(lanes, edge, shared)
//
// A row program for `device.rows_with_edges` has that `write` and `pad`, and in place of `finish`:
//
//   Shared conclude(lanes, state)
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
    if constexpr (Program::kHolds) {
      program.write(lanes, edge, program.hold(lanes, edge.near));
    } else {
      program.write(lanes, edge);
    }
  } else {
    if (edge.near != -1 && edge.far != -1) edges.alarm.raise();
    program.pad(lanes, id);
  }
}

// A graph without arrays, in which edge i reaches target i: an edge program then runs over nodes.
inline Graph one_edge_each(int32_t num_targets) {
  return {{}, {nullptr, nullptr, nullptr, nullptr, num_targets}, num_targets};
}

// What a program declares about itself, unless it says otherwise.
template <class T>
struct ProgramOf {
  using Stored = T;
  static constexpr int kBatch = 1;           // how many edges' terms are worth holding in registers
  static constexpr bool kLoops = false;      // whether it can run with Walk::loops
  static constexpr bool kHeads = false;      // whether it has per-head values
  static constexpr bool kSumsHeads = false;  // whether it calls lanes.sum
  static constexpr bool kStreams = false;    // whether it reads only the edges' own rows
  static constexpr bool kHolds = false;      // whether it has `hold`
  static constexpr Reads kFar = Reads::kIfThere, kId = Reads::kIfThere;  // of an `Edge`
  Features features;

  // Whether every result is a sum over a head, so that the head's first tile does all the work.
  bool whole_heads() const { return false; }
};

template <class Lanes>
using Values = typename Lanes::Values;  // one for each feature of the tile
template <class Lanes>
using PerHead = typename Lanes::PerHead;  // one for each head of the tile

// A row that stays in registers. The other tiles of a wide head are loaded where they are used.
template <class T, class Lanes>
struct Held {
  const T* array;
  int32_t row;
  Values<Lanes> own;

  XGNN_INLINE Values<Lanes> operator()(const Lanes&) const { return own; }

  template <class Tile>
  XGNN_INLINE Values<Lanes> operator()(const Tile& tile) const {
    return tile.load(array, row);
  }
};

// A row of an array, for a program whose `add` reads it. A GPU loads its own tile at once, to have
// many loads in flight. The CPU has few registers, so it loads each tile where that is used.
template <class T, class Lanes, bool kPerHead = false>
struct Fetched {
  using Loaded = std::conditional_t<kPerHead, PerHead<Lanes>, Values<Lanes>>;
  struct Nothing {};

  const T* array;
  int64_t row;
  std::conditional_t<(Lanes::kBatch > 1), Loaded, Nothing> own;

  template <Reads kReads = Reads::kAlways>
  XGNN_INLINE static Fetched of(const Lanes& lanes, const T* array, int64_t row) {
    Fetched fetched{array, row, {}};
    if constexpr (Lanes::kBatch > 1) {
      if (reads<kReads>(array)) fetched.own = fetched.load(lanes);
    }
    return fetched;
  }

  template <class Tile>
  XGNN_INLINE Loaded operator()(const Tile& tile) const {
    if constexpr (Tile::kBatch > 1) {
      return own;
    } else {
      return load(tile);
    }
  }

  template <class Tile>
  XGNN_INLINE Loaded load(const Tile& tile) const {
    if constexpr (kPerHead) {
      return tile.load_heads(array, row);
    } else {
      return tile.load(array, row);
    }
  }
};

}  // namespace xgnn::XGNN_TARGET
