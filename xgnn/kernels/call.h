// Checked access to a call's arrays. After these checks, no kernel reads or writes out of bounds.
//
// The functions are defined in call.cpp and not here: an inline function compiled once with AVX-512
// could be the copy that the linker keeps for every processor.
#pragma once

#include "kernels.h"

namespace xgnn {

// The most nodes or edges in a graph. It leaves room to count past the end in 32 bits.
constexpr int64_t kMaxSize = 2'000'000'000;

[[noreturn]] void reject(const char* format, ...) __attribute__((format(printf, 1, 2)));
[[noreturn]] void reject_index(const char* format, ...) __attribute__((format(printf, 1, 2)));

void count_run(std::string_view target, std::string_view kernel);

const char* name_of(DType dtype);
int64_t bytes_of(const Array& array);

const Array& input(const Call& call, int position);  // absent past the end
const Array& output(const Call& call, int position);
double option(const Call& call, int position);  // 0 past the end
int choice(const Call& call, int position, const char* name, int choices);

// The length of the first axis, which must exist and respect kMaxSize.
int32_t rows_of(const Array& array, const char* name);

// A row is `heads` runs of `width` features. A per-head operand has one value for each run.
struct Features {
  int64_t heads, width, total;
};

// Splits the axes after the first: `head_axes` of them count heads, and the rest the width.
Features features_of(const Array& array, const char* name, int head_axes);

// The data of an array of `rows` by `features` values, or null if it is absent.
void* data_of(const Array& array, const char* name, DType dtype, int64_t rows, int64_t features);
void require(const Array& array, const char* name);

// The edges, grouped by one of their ends. See Grouping in xgnn/core/graph.py.
struct Grouping {
  const int32_t *index, *rowptr, *col, *perm;
  int32_t num_rows;
};

// What a GPU writes into the offsets of a grouping if it meets a bad index. See
// xgnn/core/primitives/spoiled.py.
constexpr int32_t kSpoiled = -1;

// The first kGraphInputs inputs of a kernel over a graph. `by_source` is all null for a scatter.
struct Graph {
  Grouping by_source, by_target;
  int32_t num_edges;
};
constexpr int kGraphInputs = 8;

Graph graph_of(const Call& call);

// Refuses a graph that was built from a bad index on a device that could not raise.
[[noreturn]] void reject_spoiled();

// Names the entry of a graph in host memory that a kernel found out of range.
[[noreturn]] void reject_graph(const Graph& graph);

}  // namespace xgnn
