// The CPU scheduler: it cuts the work into tasks for the framework's threads.
#pragma once

#include "../rows.h"
#include "host.h"
#include "lanes.h"
#include "mingled.h"

namespace xgnn::XGNN_TARGET {

// Lets a body that may run for seconds ask whether the user has interrupted the kernel.
struct Stop {
  Host* host;
  bool requested() const { return host->interrupted(); }
};

class Device {
 public:
  using Context = Host;
  static constexpr int kChunk = 1024;
  static constexpr int kRun = 1024;  // how many neighbouring items one call of a body should take
  static constexpr int kOverhead = 16;  // the fixed cost of an edge, in features

  explicit Device(Host& host) : host(host) {}

  Alarm alarm() { return {&host.alarm}; }
  bool alarmed() const { return host.alarm; }
  Stop stop() { return {&host}; }
  bool has_room(int64_t /*bytes*/) const { return true; }

  template <class T>
  T* scratch(int64_t count) {
    return static_cast<T*>(host.allocate(count * sizeof(T)));
  }

  // Calls body(task) for each task. Each gets its own copy of the body, whose captured values the
  // compiler can then keep in registers.
  template <class Body>
  void parallel(int64_t tasks, Body body) {
    host.run(tasks, run_task<Body>, &body);
  }

  template <class Body>
  void each(int64_t count, Body body, int64_t cost = 16) {
    const int64_t tasks = host.tasks_for(count * cost);
    parallel(tasks, [=](int64_t task) {
      const int64_t end = count * (task + 1) / tasks;
      for (int64_t i = count * task / tasks; i < end; ++i) body(i);
    });
  }

  template <class Program>
  void rows(const Graph& graph, Walk walk, const Program& program) {
    with_rows(graph, walk, program, [&]<class Lanes>(const Rows& rows, int32_t longest) {
      run_rows<Lanes>(rows, program, longest);
    });
  }

  // Runs a program that has `conclude` (see rows.h) in one pass, which writes a row's edges while
  // they are still in the cache. If one row is so long that it would hold up its thread, this does
  // nothing and returns false.
  template <class Program>
  bool rows_with_edges(const Graph& graph, Walk walk, const Program& program) {
    bool declines = false;
    with_rows(graph, walk, program, [&]<class Lanes>(const Rows& rows, int32_t longest) {
      declines = longest > greater(kChunk, rows.num_edges / kHubShare);
      if (declines) return;
      run_rows<Lanes>(rows, WithEdges<Program>{program, rows}, longest);
      pad_edges<Lanes>(rows, program);
    });
    return !declines;
  }

  template <class Program>
  void edges(const Graph& graph, const Program& program) {
    const Edges edges = Edges::of(graph, alarm());
    const Features features = program.features;
    if (features.total == 0) return;
    with_lanes<Program>(features, [&](auto choice) {
      using Lanes = typename decltype(choice)::type;
      // A few edges at a time go through all the tiles, while their rows are in the cache.
      const int32_t run = count_groups<Lanes>(program) == 1 ? kRun : 32;
      auto body = [=](int64_t index) {
        const int32_t begin = index * run, end = lesser(begin + run, edges.num_edges);
        each_group<Lanes>(program, [&](const Lanes& lanes, int64_t) {
          for (int32_t id = begin; id < end; ++id) run_edge(program, lanes, edges, id);
        });
      };
      each((edges.num_edges + run - 1) / run, body, run * (features.total + kOverhead));
    });
    if (alarmed()) reject_graph(graph);
  }

  // A program that has `hold` takes the edges sorted by target, in runs of equal length.
  template <class Program>
    requires Program::kHolds
  void edges(const Graph& graph, const Program& program) {
    const Walk walk{false, Program::kFar != Reads::kNever, true, false};
    with_rows(graph, walk, program, [&]<class Lanes>(const Rows& rows, int32_t) {
      const int32_t run = count_groups<Lanes>(program) == 1 ? 4 * kRun : 128;
      auto body = [=](int64_t index) {
        const int32_t begin = index * run, end = lesser(begin + run, rows.num_edges);
        const int32_t first = row_holding(rows.rowptr, rows.num_rows, begin);
        const int32_t ahead = rows.ahead(Lanes::kAhead, end);
        each_group<Lanes>(program, [&](const Lanes& lanes, int64_t) {
          for (int32_t row = first; row < rows.num_rows && rows.offset(row) < end; ++row) {
            write_edges(program, lanes, rows, row, greater(begin, rows.offset(row)),
                        lesser(end, rows.offset(row + 1)), program.hold(lanes, row), ahead);
          }
        });
      };
      each((rows.num_edges + run - 1) / run, body, run * (program.features.total + kOverhead));
      pad_edges<Lanes>(rows, program);
    });
  }

  Host& host;

 private:
  // Within this many bytes, a prefetch of a row takes longer than the wait that it saves.
  static constexpr int64_t kCachedBytes = 3 << 20;
  static constexpr int kRowCost = 4;    // the fixed cost of a row, in edges
  static constexpr int kHubShare = 16;  // one thread may write this fraction of the edges alone

  template <class Program>
  struct WithEdges : Program {
    Rows rows;

    template <class Lanes, class State>
    XGNN_INLINE void finish(const Lanes& lanes, const State& state, int32_t row) const {
      write_edges<Program>(*this, lanes, rows, row, rows.offset(row), rows.offset(row + 1),
                           this->conclude(lanes, state), 0);
    }
  };

  // Checks the offsets, calls body<Lanes>(rows, the length of the longest row), and then throws if
  // the body met a bad index.
  template <class Program, class Body>
  void with_rows(const Graph& graph, Walk walk, const Program& program, Body body) {
    Rows rows = Rows::of(graph, walk, alarm());
    const int64_t row_bytes = program.features.total * sizeof(typename Program::Stored);
    const bool reads_edges_in_order = !rows.perm || Program::kHolds;  // which only writes by id
    rows.cached = rows.col && reads_edges_in_order && rows.num_cols * row_bytes <= kCachedBytes;
    const int32_t longest = longest_row(rows);
    if (longest < 0) reject_graph(graph);
    if (program.features.total == 0) return;
    with_lanes<Program>(program.features, [&](auto choice) {
      body.template operator()<typename decltype(choice)::type>(rows, longest);
    });
    if (alarmed()) reject_graph(graph);
  }

  template <class Lanes, class Program>
  XGNN_INLINE static int64_t count_tiles(const Program& program) {
    return program.whole_heads() ? 1 : Lanes::tiles(program.features.width);
  }

  template <class Lanes, class Program>
  static int64_t count_groups(const Program& program) {
    return program.features.heads / Lanes::kHeads * count_tiles<Lanes>(program);
  }

  // Calls body(lanes, number) for each of the lane groups that cover a row.
  template <class Lanes, class Program, class Body>
  XGNN_INLINE static void each_group(const Program& program, Body body) {
    for (int64_t head = 0, number = 0; head < program.features.heads; head += Lanes::kHeads) {
      for (int64_t tile = 0; tile < count_tiles<Lanes>(program); ++tile) {
        body(Lanes(program.features, head, tile), number++);
      }
    }
  }

  template <class Body>
  __attribute__((flatten)) static void run_task(void* context, int64_t task) {
    const Body body = *static_cast<Body*>(context);
    body(task);
  }

  // Negative if the offsets decrease or leave the edges.
  static int32_t longest_row(const Rows& rows) {
    int32_t longest = 0, signs = rows.rowptr[0] | (rows.num_edges - rows.rowptr[rows.num_rows]);
    for (int32_t row = 0; row < rows.num_rows; ++row) {
      const int32_t length = rows.rowptr[row + 1] - rows.rowptr[row];
      longest = greater(longest, length);
      signs |= length | rows.rowptr[row + 1];
    }
    return signs < 0 ? -1 : longest;
  }

  static int64_t cost_before(const Rows& rows, int64_t row) {
    return rows.rowptr[row] - rows.rowptr[0] + kRowCost * row;
  }

  // The first row of a task, such that all tasks cost about the same.
  static int32_t first_row(const Rows& rows, int64_t task, int64_t tasks) {
    const int64_t cost = cost_before(rows, rows.num_rows) * task / tasks;
    int32_t low = 0, high = rows.num_rows;
    while (low < high) {
      const int32_t middle = low + (high - low) / 2;
      if (cost_before(rows, middle) < cost) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  XGNN_INLINE static Chunk first_chunk(const Rows& rows, int32_t row) {
    const int32_t begin = rows.offset(row);
    return {row, begin, lesser(rows.offset(row + 1), begin + kChunk), true};
  }

  XGNN_INLINE static Chunk chunk_in_window(const Rows& rows, int32_t window) {
    const int32_t row = row_holding(rows.rowptr, rows.num_rows, window * kChunk);
    return later_chunk<kChunk>(rows, row, window);
  }

  // Computes one chunk of a row. A later chunk stores its state in its window's slot of `partials`,
  // whose slots are `stride` apart. The first chunk merges those states into its own, and finishes
  // the row.
  template <class Program, class Lanes, class State>
  XGNN_INLINE static void run_chunk(const Program& program, const Lanes& lanes, const Rows& rows,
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
    finish_row(program, lanes, rows, chunk.row, state);
  }

  template <class Program, class Lanes, class Shared>
  XGNN_INLINE static void write_edges(const Program& program, const Lanes& lanes, const Rows& rows,
                                      int32_t row, int32_t begin, int32_t end, const Shared& shared,
                                      int32_t ahead) {
    for (int64_t position = begin; position < end; ++position) {
      if constexpr (Program::kHolds) {
        if (ahead) program.prefetch(lanes, rows.at<Program>(row, position + ahead));
      }
      const Edge edge = rows.at<Program>(row, position);
      if (rows.counts<Program>(edge)) program.write(lanes, edge, shared);
    }
  }

  // The padded edges are those before the first row and after the last.
  template <class Lanes, class Program>
  void pad_edges(const Rows& rows, const Program& program) {
    const int32_t before = rows.offset(0), real = rows.offset(rows.num_rows) - before;
    auto pad = [=](int32_t i) {
      const int32_t position = i < before ? i : i + real;
      const int32_t id = rows.perm ? rows.perm[position] : position;
      if (!within(id, rows.num_edges)) return rows.alarm.raise();
      each_group<Lanes>(program, [&](const Lanes& lanes, int64_t) { program.pad(lanes, id); });
    };
    each(rows.num_edges - real, pad, program.features.total + kOverhead);
  }

  static int32_t windows_before(int32_t position) { return (position + kChunk - 1) / kChunk; }

  template <class Lanes, class Program>
  void run_rows(const Rows& rows, const Program& program, int32_t longest) {
    using State = decltype(program.start(std::declval<Lanes>()));
    const int64_t groups = count_groups<Lanes>(program);
    const int64_t windows = longest > kChunk ? windows_before(rows.num_edges) : 0;
    State* partials = scratch<State>((windows + 1) * groups);
    const int64_t cost = cost_before(rows, rows.num_rows);
    const int64_t tasks = host.tasks_for(cost * (program.features.total + kOverhead));
    bool streamed = false;
    if constexpr (Program::kStreams) {
      streamed = windows > 0 && groups == 1 && are_mingled<kChunk>(rows, host.threads());
      if (streamed) stream_chunks<kChunk, Lanes>(*this, rows, program, partials);
    }
    // A task computes the later chunks of its own rows, unless a hub would keep it much longer than
    // the others. Then all tasks share those chunks, in a round before that of the rows.
    const bool shares = streamed || (windows > 0 && longest > 4 * cost / tasks);
    for (int round = !shares || streamed; round < 2; ++round) {
      parallel(tasks, [=](int64_t task) {
        auto boundary = [&](bool first, int64_t task) -> int32_t {
          if (!first && shares) return windows * task / tasks;
          const int32_t row = first_row(rows, task, tasks);
          return first ? row : windows_before(rows.offset(row));
        };
        for (int first = shares ? round : windows == 0; first <= round; ++first) {
          // A few rows at a time go through all the tiles, while their edges are in the cache.
          const int32_t run = groups == 1 ? kRun : first ? 4 : 1, end = boundary(first, task + 1);
          for (int32_t start = boundary(first, task); start < end; start += run) {
            each_group<Lanes>(program, [&](const Lanes& lanes, int64_t group) {
              for (int32_t i = start, stop = lesser(start + run, end); i < stop; ++i) {
                const Chunk chunk = first ? first_chunk(rows, i) : chunk_in_window(rows, i);
                if (!first && chunk.begin >= chunk.end) continue;
                run_chunk(program, lanes, rows, chunk, partials + group, groups);
              }
            });
          }
        }
      });
    }
  }
};

}  // namespace xgnn::XGNN_TARGET
