// The CUDA scheduler.
#pragma once

#include <algorithm>

#include "rows.h"
#include "stream.h"

namespace xgnn::XGNN_TARGET {

constexpr int kBlockThreads = 128;

// Each place on a block's y axis takes one edge. `rowptr` is null for a pass over nodes.
template <class Program, class Lanes>
__global__ void __launch_bounds__(kBlockThreads, 1)
    edges_kernel(const Program program, const Edges edges, const Layout layout,
                 const int32_t* rowptr) {
  const uint32_t id = blockIdx.x * blockDim.y + threadIdx.y, thread = thread_in_row();
  if (id >= static_cast<uint32_t>(edges.num_edges) || thread >= layout.threads) return;
  const Lanes lanes = Lanes::of(layout, thread, rowptr && is_spoiled(rowptr));
  run_edge(program, lanes, edges, id);
}

template <class Body>
__global__ void __launch_bounds__(kBlockThreads, 1) each_kernel(const Body body, int64_t count) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) body(i);
}

// Nothing interrupts a launch.
struct Stop {
  XGNN_INLINE bool requested() const { return false; }
};

class Device {
 public:
  using Context = Stream;
  static constexpr int kRun = 1;

  explicit Device(Stream& stream) : stream_(stream) {}

  Alarm alarm() { return {nullptr}; }
  bool alarmed() const { return false; }
  Stop stop() { return {}; }

  template <class T>
  T* scratch(int64_t count) {
    return static_cast<T*>(stream_.allocate(count * sizeof(T)));
  }

  // How much more scratch memory there is, once it is aligned.
  int64_t room() const { return stream_.scratch_bytes - 16; }
  bool has_room(int64_t bytes) const { return bytes <= room(); }

  template <class... Parameters>
  void launch(void (*kernel)(Parameters...), dim3 grid, dim3 block,
              std::decay_t<Parameters>... arguments) {
    if (grid.x == 0) return;
    void* addresses[] = {&arguments...};
    check(cudaLaunchKernel(kernel, grid, block, addresses, 0, stream_.handle), "launch a kernel");
  }

  template <class Body>
  void each(int64_t count, Body body, int64_t /*cost*/ = 0) {
    launch(each_kernel<Body>, blocks(count, kBlockThreads), kBlockThreads, body, count);
  }

  template <class Program>
  void rows(const Graph& graph, Walk walk, const Program& program) {
    Rows rows = Rows::of(graph, walk, alarm());
    if (rows.num_cols == 0) rows.num_edges = 0;  // there is no row that a masked edge could read
    if (program.features.total == 0 || rows.num_rows == 0) return;
    with_lanes(program, stream_.aligned, [&](auto choice, const Layout& layout) {
      using Lanes = typename decltype(choice)::type;
      const int32_t windows = rows.num_edges > kChunk ? blocks(rows.num_edges, kChunk) : 0;
      // The stream orders the launches, so the next ones may use this memory again.
      Stream borrowed = stream_;
      void* partials = borrowed.allocate(int64_t{windows} * layout.threads *
                                         sizeof(Partial<StateOf<Program, Lanes>>));
      // A block takes as many jobs as give each of its groups about one piece.
      auto run = [&](bool over_rows, int32_t count, int32_t pieces) {
        const dim3 shape = block(layout, kRowThreads, int64_t{count} * pieces);
        const int32_t per_block = std::max<int32_t>(shape.y / pieces, 1);
        launch(rows_kernel<Program, Lanes>, grid(layout, shape, blocks(count, per_block)), shape,
               program, RowsLaunch{rows, layout, over_rows, count, per_block, partials});
      };
      if (windows) run(false, windows, kChunk / kPiece);
      run(true, rows.num_rows, std::clamp(rows.num_edges / rows.num_rows, kPiece, kChunk) / kPiece);
    });
  }

  // A thread for each edge beats a lane group for each row, so the caller makes two passes.
  template <class Program>
  bool rows_with_edges(const Graph&, Walk, const Program&) {
    return false;
  }

  template <class Program>
  void edges(const Graph& graph, const Program& program) {
    if (program.features.total == 0 || graph.num_edges == 0) return;
    with_lanes(program, stream_.aligned, [&](auto choice, const Layout& layout) {
      const dim3 shape = block(layout, kBlockThreads, graph.num_edges);
      launch(edges_kernel<Program, typename decltype(choice)::type>,
             grid(layout, shape, blocks(graph.num_edges, shape.y)), shape, program,
             Edges::of(graph, alarm()), layout, graph.by_target.rowptr);
    });
  }

  static uint32_t blocks(int64_t count, int64_t size) { return (count + size - 1) / size; }

 private:
  // A row is cut into equal tiles of at most a warp. They are whole multiples of `lanes`, so the
  // threads that sum over a head never straddle two warps.
  static dim3 block(const Layout& layout, uint32_t threads, int64_t most_groups) {
    const uint32_t tiles = blocks(layout.threads, 32);
    const uint32_t x = blocks(layout.threads / layout.lanes, tiles) * layout.lanes;
    return {x, static_cast<uint32_t>(std::min<int64_t>(threads / x, most_groups))};
  }

  static dim3 grid(const Layout& layout, dim3 block, uint32_t x) {
    const uint32_t tiles = blocks(layout.threads, block.x), z = blocks(tiles, 65535);
    return {x, blocks(tiles, z), z};
  }

  Stream& stream_;
};

}  // namespace xgnn::XGNN_TARGET
