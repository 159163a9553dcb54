#include "call.h"

#include <cinttypes>
#include <cstdarg>
#include <cstdio>
#include <stdexcept>

namespace xgnn {
namespace {

std::string formatted(const char* format, va_list arguments) {
  char text[512];
  std::vsnprintf(text, sizeof text, format, arguments);
  return text;
}

std::string shape_of(const Array& array) {
  std::string text = "[";
  for (int axis = 0; axis < array.rank; ++axis) {
    text += (axis ? ", " : "") + std::to_string(array.shape[axis]);
  }
  return text + "]";
}

int64_t extent(const Array& array, int first, int last) {
  int64_t product = 1;
  for (int axis = first; axis < last; ++axis) {
    if (__builtin_mul_overflow(product, array.shape[axis], &product)) {
      reject("an array of shape %s is too large", shape_of(array).c_str());
    }
  }
  return product;
}

struct Description {
  const char* name;
  size_t bytes;
};
constexpr Description kDTypes[] = {{"float16", 2}, {"bfloat16", 2}, {"float32", 4}, {"float64", 8},
                                   {"int32", 4},   {"int64", 8},    {"uint8", 1},   {"other", 1}};

Grouping grouping_of(const Call& call, int first, const std::string& side, int32_t num_edges) {
  auto read = [&](int offset, const char* field, int64_t rows, bool needed) {
    const std::string name = side + field;
    if (needed) require(input(call, first + offset), name.c_str());
    return static_cast<const int32_t*>(
        data_of(input(call, first + offset), name.c_str(), DType::kInt32, rows, 1));
  };
  const int32_t offsets = rows_of(input(call, first + 1), (side + "rowptr").c_str());
  if (offsets == 0) reject("%srowptr is empty; it needs one entry more than rows", side.c_str());
  const bool two_sided = input(call, 0).rank >= 0;
  return {read(0, "index", num_edges, true), read(1, "rowptr", offsets, true),
          read(2, "col", num_edges, two_sided), read(3, "perm", num_edges, false), offsets - 1};
}

void check_range(const std::string& name, const int32_t* values, int32_t begin, int32_t end,
                 int32_t lowest, int32_t bound) {
  for (int32_t i = begin; values && i < end; ++i) {
    if (values[i] < lowest || values[i] >= bound) {
      reject_index("%s[%d] is %d, outside [%d, %d)", name.c_str(), i, values[i], lowest, bound);
    }
  }
}

void check_grouping(const std::string& side, const Grouping& own, const Grouping& other,
                    int32_t num_edges) {
  if (!own.rowptr) return;
  check_range(side + "rowptr", own.rowptr, 0, own.num_rows + 1, 0, num_edges + 1);
  for (int32_t row = 0; row < own.num_rows; ++row) {
    if (own.rowptr[row] > own.rowptr[row + 1]) {
      reject_index("%srowptr decreases from %d to %d at position %d", side.c_str(), own.rowptr[row],
                   own.rowptr[row + 1], row + 1);
    }
  }
  const int32_t begin = own.rowptr[0], end = own.rowptr[own.num_rows];
  check_range(side + "index", own.index, 0, num_edges, -1, own.num_rows);
  check_range(side + "perm", own.perm, begin, end, 0, num_edges);
  if (other.rowptr) check_range(side + "col", own.col, begin, end, 0, other.num_rows);
}

}  // namespace

void reject(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const std::string text = formatted(format, arguments);
  va_end(arguments);
  throw std::invalid_argument(text);
}

void reject_index(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const std::string text = formatted(format, arguments);
  va_end(arguments);
  throw std::out_of_range(text);
}

const char* name_of(DType dtype) { return kDTypes[static_cast<int>(dtype)].name; }

int64_t bytes_of(const Array& array) {
  return extent(array, 0, array.rank) * kDTypes[static_cast<int>(array.dtype)].bytes;
}

const Array& input(const Call& call, int position) {
  static const Array absent;
  return position < call.num_inputs ? call.inputs[position] : absent;
}

const Array& output(const Call& call, int position) {
  if (position >= call.num_outputs) reject("output %d is missing", position);
  return call.outputs[position];
}

double option(const Call& call, int position) {
  return position < call.num_options ? call.options[position] : 0;
}

int choice(const Call& call, int position, const char* name, int choices) {
  const double value = option(call, position);
  if (!(value >= 0 && value < choices)) reject("%s is %g, outside [0, %d)", name, value, choices);
  return static_cast<int>(value);
}

void require(const Array& array, const char* name) {
  if (array.rank < 0) reject("%s is missing", name);
}

int32_t rows_of(const Array& array, const char* name) {
  require(array, name);
  if (array.rank == 0) reject("%s is a scalar; it needs at least one axis", name);
  if (array.shape[0] > kMaxSize + 1) {
    reject("%s has %" PRId64 " rows; the limit is %" PRId64, name, array.shape[0], kMaxSize);
  }
  return static_cast<int32_t>(array.shape[0]);
}

Features features_of(const Array& array, const char* name, int head_axes) {
  rows_of(array, name);
  if (head_axes >= array.rank) {
    reject("%s has shape %s, too few axes for %d head axes", name, shape_of(array).c_str(),
           head_axes);
  }
  const int64_t total = extent(array, 1, array.rank);
  if (total > kMaxSize) {
    reject("%s has %" PRId64 " values in a row; the limit is %" PRId64, name, total, kMaxSize);
  }
  return {extent(array, 1, 1 + head_axes), extent(array, 1 + head_axes, array.rank), total};
}

void* data_of(const Array& array, const char* name, DType dtype, int64_t rows, int64_t features) {
  if (array.rank < 0) return nullptr;
  if (array.dtype != dtype) {
    reject("%s has dtype %s; expected %s", name, name_of(array.dtype), name_of(dtype));
  }
  if (rows_of(array, name) != rows || extent(array, 1, array.rank) != features) {
    reject("%s has shape %s; expected %" PRId64 " rows of %" PRId64 " values", name,
           shape_of(array).c_str(), rows, features);
  }
  // An empty array may have no address, and null means absent.
  alignas(64) static char nothing[64];
  if (rows == 0 || features == 0) return nothing;
  if (reinterpret_cast<uintptr_t>(array.data) % kDTypes[static_cast<int>(dtype)].bytes) {
    reject("%s is not aligned to its %s elements", name, name_of(dtype));
  }
  return array.data;
}

Graph graph_of(const Call& call) {
  Graph graph{};
  graph.num_edges = rows_of(input(call, 4), "by_target.index");
  graph.by_target = grouping_of(call, 4, "by_target.", graph.num_edges);
  if (input(call, 0).rank >= 0) {
    graph.by_source = grouping_of(call, 0, "by_source.", graph.num_edges);
  }
  if (call.on_host && graph.by_target.rowptr[0] == kSpoiled) reject_spoiled();
  return graph;
}

void reject_spoiled() {
  reject_index(  // SPOILED in xgnn/core/primitives/bounds.py
      "the graph was built from an index or offset that is out of range, where nothing could "
      "raise, as under jax.jit on a GPU; build it eagerly to find which");
}

void reject_graph(const Graph& graph) {
  check_grouping("by_target.", graph.by_target, graph.by_source, graph.num_edges);
  check_grouping("by_source.", graph.by_source, graph.by_target, graph.num_edges);
  reject_index("the graph's arrays changed while a kernel was reading them");
}

}  // namespace xgnn
