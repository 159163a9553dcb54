// Runs a row program on a GPU. See ../rows.h.
//
// A block's x axis runs over a tile of the features, and each place on its y axis is a lane group.
// A group that walked a whole row would leave its neighbours idle, so a chunk is cut into *pieces*
// of kPiece edges. The row's own group computes the first. The block's other pieces are dealt out
// to all its groups, and come back through shared memory to be merged in order. A hub's later
// chunks are merged in the same way, with a run of them as a piece.
//
// The cuts depend on the row's length alone. Which group computes a piece changes no bit.
#pragma once

#include "../rows.h"
#include "lanes.h"

namespace xgnn::XGNN_TARGET {

constexpr int kRowThreads = 256;
constexpr int kPiece = 16;
constexpr int kChunk = 256;    // CHUNK in xgnn/core/primitives/scratch.py
constexpr int kMostRuns = 64;  // a hub's later chunks are merged in at most this many runs

// A whole row, or one of its later chunks. Pieces of edges come first, and then runs of chunks.
struct RowJob {
  int32_t row, begin, end;

  XGNN_INLINE int32_t edge_pieces() const {
    return greater(lesser(end - begin, kChunk) - 1, 0) / kPiece + 1;
  }
  XGNN_INLINE uint32_t later_chunks() const { return greater(end - begin - 1, 0) / kChunk; }
  XGNN_INLINE uint32_t run() const { return later_chunks() / kMostRuns + 8; }
  XGNN_INLINE int32_t pieces() const {
    return edge_pieces() + (later_chunks() ? (later_chunks() - 1) / run() + 1 : 0);
  }
};

// The later chunk that starts in a window. Its row is -1 if there is none.
XGNN_INLINE RowJob window_job(const Rows& rows, int32_t window) {
  const int32_t position = window * kChunk, id = rows.order ? rows.order[position] : position;
  const int32_t row = within(id, rows.num_edges) ? rows.index[id] : -1;
  if (!within(row, rows.num_rows)) return {-1};
  const Chunk chunk = later_chunk<kChunk>(rows, row, window);
  return {chunk.begin < chunk.end ? row : -1, chunk.begin, chunk.end};
}

// The jobs of a block that have more than one piece. Those other pieces are numbered in one
// sequence, in the order in which the jobs were posted.
struct Board {
  struct alignas(16) Entry {
    RowJob job;
    int32_t start;  // the number of its second piece
  };

  uint32_t tally;  // the jobs in the upper 16 bits, and their other pieces in the lower
  int32_t starts[kRowThreads];  // by the group that posted
  Entry entries[kRowThreads];

  XGNN_INLINE static Board& of_block() {
    __shared__ Board board;
    return board;
  }

  XGNN_INLINE void post(const RowJob& job, int32_t others) {
    const uint32_t before = atomicAdd(&tally, (1u << 16) + others);
    starts[threadIdx.y] = before & 0xffff;
    entries[before >> 16] = {job, static_cast<int32_t>(before & 0xffff)};
  }

  XGNN_INLINE Entry holding(int32_t number, int32_t jobs) const {
    return entries[last_at_most(jobs, number, [&](int32_t i) { return entries[i].start; })];
  }
};

// A state in memory, aligned for the widest loads that its size allows.
template <class State>
struct alignas(sizeof(State) % 16 ? sizeof(State) % 8 ? 4 : 8 : 16) Partial {
  State state;

  XGNN_INLINE static Partial* of_block() {
    __shared__ Partial slots[kRowThreads];
    return slots;
  }
};

// One launch: over the rows, or beforehand over the windows.
struct RowsLaunch {
  Rows rows;
  Layout layout;
  bool over_rows;
  int32_t count;      // the number of rows or windows
  int32_t per_block;  // how many of them a block takes: at most one for each group
  void* partials;     // [window, thread]
};

template <class Program, class Lanes, class State>
XGNN_INLINE State run_piece(const Program& program, const Lanes& lanes, const RowsLaunch& launch,
                            const Partial<State>* partials, const RowJob& job, int32_t piece) {
  State state = program.start(lanes);
  if (piece < job.edge_pieces()) {
    const int32_t begin = job.begin + piece * kPiece;
    add_edges(program, lanes, launch.rows, job.row, begin, lesser(begin + kPiece, job.end), state);
    return state;
  }
  const uint32_t skipped = (piece - job.edge_pieces()) * job.run();
  const uint32_t count = lesser(job.run(), job.later_chunks() - skipped);
  const Partial<State>* slot =
      partials + size_t{job.begin / kChunk + 1 + skipped} * launch.layout.threads;
#pragma unroll 4
  for (uint32_t i = 0; i < count; ++i, slot += launch.layout.threads) {
    program.merge(lanes, state, Partial<State>(*slot).state);
  }
  return state;
}

template <class Program, class Lanes>
using StateOf = decltype(std::declval<Program>().start(std::declval<Lanes>()));

// How many blocks must fit on a multiprocessor. The assembler would spill registers to fit more.
template <class Program, class Lanes>
constexpr int resident_blocks() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 750  // older cards need more registers
  return 1;
#else
  const bool large = sizeof(StateOf<Program, Lanes>) > 32 || sizeof(typename Program::Stored) > 4;
  return Program::kSumsHeads || large ? 1 : 3;
#endif
}

template <class Program, class Lanes>
__global__ void __launch_bounds__(kRowThreads, (resident_blocks<Program, Lanes>()))
    rows_kernel(const Program program, const RowsLaunch launch) {
  const Rows& rows = launch.rows;
  const int32_t group = threadIdx.y, groups = blockDim.y, per_block = launch.per_block;
  const uint32_t thread = thread_in_row(), item = blockIdx.x * per_block + group;
  const Lanes lanes = Lanes::of(launch.layout, thread, is_spoiled(rows.rowptr));
  using State = StateOf<Program, Lanes>;
  auto* partials =
      static_cast<Partial<State>*>(launch.partials) + lesser(thread, launch.layout.threads - 1);
  Partial<State>* slots = Partial<State>::of_block() + threadIdx.x;
  Board& board = Board::of_block();

  RowJob own{-1};
  if (group < per_block && item < static_cast<uint32_t>(launch.count)) {
    own = launch.over_rows
              ? RowJob{static_cast<int32_t>(item), rows.offset(item), rows.offset(item + 1)}
              : window_job(rows, item);
  }
  const int32_t others = own.row < 0 ? 0 : own.pieces() - 1;
  if (threadIdx.x == 0 && group == 0) board.tally = 0;
  __syncthreads();
  if (threadIdx.x == 0 && others) board.post(own, others);
  __syncthreads();
  const uint32_t tally = board.tally;
  const int32_t posted = tally & 0xffff, start = others ? board.starts[group] : 0;

  // In each round, group g takes the piece number `first` + g. Negative numbers are first pieces.
  State state = program.start(lanes);
  for (int32_t first = -per_block; first < posted; first += groups) {
    const int32_t number = first + group;
    RowJob job = number < 0 ? own : RowJob{-1};
    int32_t piece = 0;
    if (number >= 0 && number < posted) {
      const Board::Entry entry = board.holding(number, tally >> 16);
      job = entry.job, piece = number - entry.start + 1;
    }
    if (job.row >= 0) {
      const State result = run_piece(program, lanes, launch, partials, job, piece);
      if (piece == 0) state = result;
      if (piece > 0) slots[group * blockDim.x] = {result};
    }
    if (posted == 0 || first + groups <= 0) continue;
    __syncthreads();
#pragma unroll 2
    for (int32_t i = greater(start, first); i < lesser(start + others, first + groups); ++i) {
      program.merge(lanes, state, Partial<State>(slots[(i - first) * blockDim.x]).state);
    }
    if (first + groups < posted) __syncthreads();
  }

  if (own.row < 0) return;
  if (launch.over_rows) return finish_row(program, lanes, rows, own.row, state);
  if (thread < launch.layout.threads) partials[size_t{item} * launch.layout.threads] = {state};
}

}  // namespace xgnn::XGNN_TARGET
