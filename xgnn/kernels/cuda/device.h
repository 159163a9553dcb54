// The CUDA scheduler. A block's x axis runs over the threads of a row, and its y axis over rows.
#pragma once

#include "../rows.h"
#include "lanes.h"
#include "stream.h"

namespace xgnn::XGNN_TARGET {

constexpr int kBlockThreads = 128;

// Calls body(item, lanes, thread) for the row, window or edge of this thread. Only rows of millions
// of features take more than one turn.
template <class Program, class Body>
XGNN_INLINE void for_thread(const Layout& layout, int32_t count, Body body) {
  const uint32_t item = blockIdx.x * blockDim.y + threadIdx.y;
  if (item >= static_cast<uint32_t>(count)) return;
  for (uint32_t thread = blockIdx.y * blockDim.x + threadIdx.x; thread < layout.threads;
       thread += gridDim.y * blockDim.x) {
    body(item, Lanes<typename Program::Stored>::of(layout, thread), thread);
  }
}

template <class Program>
using StateOf =
    decltype(std::declval<Program>().start(std::declval<Lanes<typename Program::Stored>>()));

// Runs the first chunks of `count` rows, or the later chunks of `count` windows.
// Asking for one resident block keeps the assembler from spilling registers to fit more.
template <int kChunk, class Program>
__global__ void __launch_bounds__(kBlockThreads, 1)
    rows_kernel(const Program program, const Rows rows, const Layout layout, int32_t count,
                bool first, void* partials) {
  for_thread<Program>(layout, count, [&](int32_t item, const auto& lanes, uint32_t thread) {
    const Chunk chunk = first ? first_chunk<kChunk>(rows, item) : later_chunk<kChunk>(rows, item);
    if (!first && chunk.begin >= chunk.end) return;
    auto* slot = static_cast<decltype(program.start(lanes))*>(partials) + thread;
    run_chunk<kChunk>(program, lanes, rows, chunk, slot, layout.threads);
  });
}

template <class Program>
__global__ void __launch_bounds__(kBlockThreads)
    edges_kernel(const Program program, const Edges edges, const Layout layout) {
  for_thread<Program>(layout, edges.num_edges, [&](int32_t id, const auto& lanes, uint32_t) {
    run_edge(program, lanes, edges, id);
  });
}

template <class Body>
__global__ void __launch_bounds__(kBlockThreads, 1) each_kernel(const Body body, int64_t count) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) body(i);
}

class Device {
 public:
  using Context = Stream;
  static constexpr int kChunk = 128;  // CHUNK in xgnn/primitives/scratch.py
  static constexpr int kRun = 1;

  explicit Device(Stream& stream) : stream_(stream) {}

  Alarm alarm() { return {nullptr}; }
  bool alarmed() const { return false; }

  template <class T>
  T* scratch(int64_t count) {
    return static_cast<T*>(stream_.allocate(count * sizeof(T)));
  }

  // How much more scratch memory there is, once it is aligned.
  int64_t room() const { return stream_.scratch_bytes - 16; }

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
    const Rows rows = Rows::of(graph, walk, alarm());
    if (program.features.total == 0 || rows.num_rows == 0) return;
    const Layout layout =
        Layout::of<typename Program::Stored>(program.features, program.whole_heads());
    const int32_t windows = rows.num_edges > kChunk ? blocks(rows.num_edges, kChunk) : 0;
    void* partials = scratch<StateOf<Program>>(int64_t{windows} * layout.threads);
    for (const bool first : {false, true}) {
      const int32_t count = first ? rows.num_rows : windows;
      launch(rows_kernel<kChunk, Program>, grid(layout, count), block(layout), program, rows,
             layout, count, first, partials);
    }
  }

  template <class Program>
  void edges(const Graph& graph, const Program& program) {
    if (program.features.total == 0) return;
    const Layout layout =
        Layout::of<typename Program::Stored>(program.features, program.whole_heads());
    launch(edges_kernel<Program>, grid(layout, graph.num_edges), block(layout), program,
           Edges::of(graph, alarm()), layout);
  }

  static uint32_t blocks(int64_t count, int64_t size) { return (count + size - 1) / size; }

 private:
  // x is a multiple of the group's size, so no group straddles two warps.
  static dim3 block(const Layout& layout) {
    const uint32_t x = layout.threads < kBlockThreads ? layout.threads : kBlockThreads;
    return {x, kBlockThreads / x};
  }

  static dim3 grid(const Layout& layout, int32_t count) {
    const uint32_t y = blocks(layout.threads, block(layout).x);
    return {blocks(count, block(layout).y), y < 65535 ? y : 65535};
  }

  Stream& stream_;
};

}  // namespace xgnn::XGNN_TARGET
