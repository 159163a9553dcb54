// Runs a program over every edge, and reduces in the same pass. See xgnn/core/program.py.
//
// The sorted edges are cut into items. A team takes an item's edges a tile at a time, and runs each
// instruction on the whole tile, so no value is ever stored for all edges. A second pass writes
// what no single item knows: empty rows, long rows, padded edges, and the sums over all edges.
#include "sweep/interpreter.h"
#include "sweep/reader.h"

namespace xgnn::XGNN_TARGET {
namespace {

template <class A>
struct SweepItem {
  Plan<A> plan;
  Stop stop;

  template <class Team>
  XGNN_INLINE void operator()(const Team& team, int64_t item, char* memory, TileEdges& tile) const {
    Interpreter<A, Team>(team, plan, reinterpret_cast<A*>(memory), tile).run(item, stop);
  }
};

// The second pass. Item i finishes the ith run of kFew rows, edges or sums of each output.
template <class A>
struct Finish {
  static constexpr int kFew = Limits::kFinished;
  Plan<A> plan;
  Edges edges;
  int32_t used_items;

  template <class Team>
  XGNN_INLINE void operator()(const Team& team, int64_t item) const {
    const int64_t first = item * kFew;
    for (int i = 0; i < plan.num_sinks; ++i) {
      const Instruction step = plan.code[plan.num_instructions + i];
      if (step.op == Op::kToEdges) {
        pad_edges(team, step, first);
      } else if (step.op == Op::kSumAll || step.op == Op::kOuter) {
        add_partials(team, step, first);
      } else {
        with_reduction(step.op, [&](auto kind) { finish_rows<decltype(kind)>(team, step, first); });
      }
    }
  }

  XGNN_INLINE bool spoiled() const { return is_spoiled(plan.rows.rowptr); }

  XGNN_INLINE static int few_of(int64_t count, int64_t first) {
    return greater<int64_t>(lesser<int64_t>(count - first, kFew), 0);
  }

  template <class Team>
  XGNN_INLINE void pad_edges(const Team& team, const Instruction& step, int64_t first) const {
    const A value = spoiled() ? NAN : 0;
    each_row(team, few_of(edges.num_edges, first), step.width, [&](auto i, auto lanes) {
      const Edge edge = edges.at(first + i);
      const bool counts =
          within(edge.near, edges.num_targets) && within(edge.far, edges.num_sources);
      if (counts && value == 0) return;
      if (edge.near != -1 && edge.far != -1) edges.alarm.raise();
      fill_row(lanes, plan.buffers[step.out], edge.id, value, step.width);
    });
  }

  template <class Team>
  XGNN_INLINE void add_partials(const Team& team, const Instruction& step, int64_t first) const {
    const int count = few_of(int64_t{step.c} * step.width, first);
    for (int i = team.rank; i < count; i += team.size) {
      const int32_t at = first + i;
      const double* partial = plan.partials + step.e + at / step.width * step.d + at % step.width;
      double sum = spoiled() ? NAN : 0;
      for (int64_t item = 0; item < used_items; ++item) sum += partial[item * plan.total_values];
      with_output(plan.buffers[step.out], [&](auto* data) { stash(data + at, sum); });
    }
  }

  template <class Reduction, class Team>
  XGNN_INLINE void finish_rows(const Team& team, const Instruction& step, int64_t first) const {
    const bool is_void = spoiled();
    each_row(team, few_of(plan.rows.num_rows, first), step.width, [&](auto i, auto lanes) {
      const int32_t row = first + i, begin = plan.rows.offset(row), end = plan.rows.offset(row + 1);
      if (is_void) {
        for (int k = 0; k < Reduction::kParts; ++k) {
          fill_row<A>(lanes, plan.buffers[step.out + k], row, NAN, step.width);
        }
      } else if (begin >= end || end - begin > kSweepChunk) {
        finish_row<Reduction>(lanes, plan, step, row, begin, end);
      }
    });
  }
};

template <class A>
void pack_matrices(Device& device, Reader& program) {
  for (const Instruction& step : program.code) {
    if (step.op != Op::kProduct) continue;
    Buffer& matrix = program.buffers[step.c];
    const Packing<A> packing{step.b, step.width};
    if (kSimd<A> == 1 && matrix.dtype == kDType<A>) continue;  // it has the layout already
    A* packed = device.scratch<A>(packing.size());
    device.each(packing.runs(), PackMatrix<A>{matrix, packing, packed});
    matrix = {packed, kDType<A>};
  }
}

// The most rows, edges or sums that any output has to finish.
int64_t longest_output(const Reader& program, const Rows& rows) {
  int64_t longest = 0;
  for (const Instruction& step : program.sinks) {
    const int64_t count = step.op == Op::kToEdges  ? rows.num_edges
                          : step.op >= Op::kSumAll ? int64_t{step.c} * step.width
                                                   : rows.num_rows;
    longest = std::max(longest, count);
  }
  return longest;
}

template <class A>
void run_sweep(const Call& call, Device& device) {
  const Graph graph = graph_of(call);
  Reader program(call, graph, kSimd<A>);
  const Rows rows = Rows::of(graph, program.walk, device.alarm());
  check_offsets(graph, rows);
  pack_matrices<A>(device, program);

  const Limits limits(sizeof(A), program.columns, program.row_values, program.total_values);
  const int64_t edges = rows.num_edges, slots = edges > kSweepChunk ? edges / kSweepChunk + 1 : 0;
  const int32_t used_items =
      std::min<int64_t>(limits.items, (edges + Limits::kLeastEdges - 1) / Limits::kLeastEdges);
  const int32_t num_instructions = program.code.size();
  program.code.insert(program.code.end(), program.sinks.begin(), program.sinks.end());
  const Plan<A> plan{uploaded(device, program.code),
                     uploaded(device, program.buffers),
                     program.num_prepared,
                     num_instructions,
                     static_cast<int32_t>(program.sinks.size()),
                     rows,
                     program.walk.by_source,
                     limits.tile,
                     program.columns,
                     static_cast<int32_t>(program.row_values),
                     static_cast<int32_t>(program.total_values),
                     limits.items,
                     device.scratch<A>(2 * slots * program.row_values),
                     device.scratch<double>(used_items * program.total_values)};

  constexpr int kMembers = 128;
  const int64_t work = edges * std::min<int64_t>(program.work + 16, INT32_MAX);
  sweep_teams(device, {used_items, work, kMembers}, limits.bytes,
              SweepItem<A>{plan, device.stop()});

  const int64_t longest = longest_output(program, rows);
  const Job job{(longest + Limits::kFinished - 1) / Limits::kFinished,
                4 * longest * plan.num_sinks + 4 * used_items * program.total_values, kMembers};
  teams<kMembers>(device, job, Finish<A>{plan, Edges::of(graph, device.alarm()), used_items});
  if (device.alarmed()) reject_graph(graph);
}

}  // namespace

void sweep(const Call& call, Device::Context& context) {
  Device device(context);
  if (choice(call, Reader::kIsDouble, "is_double", 2)) {
    run_sweep<double>(call, device);
  } else {
    run_sweep<float>(call, device);
  }
}

}  // namespace xgnn::XGNN_TARGET
