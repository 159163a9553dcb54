// The kernels that build a grouping: `group` from each edge's row, `expand` from row offsets.
#include "device.h"

#ifdef XGNN_CUDA
#include "cuda/sort.h"
#else
#include "cpu/sort.h"
#endif

namespace xgnn::XGNN_TARGET {
namespace {

// Both ends of the caller's edges. `other` is null for a scatter.
template <class Index>
struct Ends {
  const Index *own, *other;
  int32_t num_rows, num_cols;
};

// Narrows the row of each edge to 32 bits, once both ends are known to be in range.
template <class Index>
struct Narrow {
  Ends<Index> ends;
  int32_t* index;
  Alarm alarm;

  XGNN_INLINE void operator()(int64_t id) const {
    const Index row = ends.own[id], col = ends.other ? ends.other[id] : 0;
    const bool valid = row >= 0 && row < ends.num_rows && col >= 0 && col < ends.num_cols;
    if (!valid && row != -1 && col != -1) alarm.raise();
    index[id] = valid ? row : -1;
  }
};

template <class Index>
struct SortOthers {
  const Index* other;
  const int32_t *perm, *real_edges;
  int32_t* col;

  XGNN_INLINE void operator()(int64_t position) const {
    col[position] = position < *real_edges ? other[perm[position]] : -1;
  }
};

template <class Index>
[[noreturn]] void reject_ends(const Ends<Index>& ends, int32_t count, bool by_source) {
  for (int32_t id = 0; id < count; ++id) {
    const long long row = ends.own[id], col = ends.other ? ends.other[id] : 0;
    const bool bad_row = row < 0 || row >= ends.num_rows;
    if (row == -1 || col == -1 || !(bad_row || col < 0 || col >= ends.num_cols)) continue;
    const char* end = !ends.other ? "index" : bad_row == by_source ? "source" : "target";
    reject_index("%s %lld at position %d is outside [0, %d); only -1 marks padding", end,
                 bad_row ? row : col, id, bad_row ? ends.num_rows : ends.num_cols);
  }
  reject_index("the indices changed while a kernel was reading them");
}

template <class Index>
struct NarrowOffsets {
  const Index* offsets;
  int32_t* rowptr;
  int32_t num_edges;
  Alarm alarm;

  XGNN_INLINE void operator()(int64_t row) const {
    const Index offset = offsets[row];
    if (offset < 0 || offset > num_edges || (row > 0 && offset < offsets[row - 1])) alarm.raise();
    rowptr[row] = lesser<Index>(greater<Index>(offset, 0), num_edges);
  }
};

// Finds the rows of a run of neighbouring edges. Edges outside every row are padding.
struct FindRows {
  const int32_t* rowptr;
  int32_t* index;
  int32_t num_rows, num_edges;

  XGNN_INLINE void operator()(int64_t run) const {
    const int32_t begin = run * Device::kRun, end = lesser(begin + Device::kRun, num_edges);
    int32_t row = row_holding(rowptr, num_rows, begin);
    for (int32_t id = begin; id < end; ++id) {
      while (row < num_rows && rowptr[row + 1] <= id) ++row;
      index[id] = row < num_rows && rowptr[row] <= id ? row : -1;
    }
  }
};

}  // namespace

void group(const Call& call, Device::Context& context) {
  Device device(context);
  with_type<int32_t, int64_t>(input(call, 0), "index", [&](auto type) {
    using Index = decltype(type);
    const int32_t count = rows_of(input(call, 0), "index");
    const Index* other = optional<Index>(input(call, 2), "other", count);
    const Ends<Index> ends{required<Index>(input(call, 0), "index", count), other,
                           rows_of(input(call, 1), "rows"),
                           other ? rows_of(input(call, 3), "cols") : 1};
    int32_t* index = required<int32_t>(output(call, 0), "the index output", count);
    int32_t* rowptr = required<int32_t>(output(call, 1), "rowptr", ends.num_rows + 1);
    int32_t* col = required<int32_t>(output(call, 2), "col", other ? count : 0);
    int32_t* perm = required<int32_t>(output(call, 3), "perm", count);

    device.each(count, Narrow<Index>{ends, index, device.alarm()});
    if (device.alarmed()) reject_ends(ends, count, option(call, 0));
    sort_keys(device, index, count, ends.num_rows, rowptr, perm);
    if (other) device.each(count, SortOthers<Index>{other, perm, rowptr + ends.num_rows, col});
  });
}

void expand(const Call& call, Device::Context& context) {
  Device device(context);
  with_type<int32_t, int64_t>(input(call, 0), "ptr", [&](auto type) {
    using Index = decltype(type);
    const int32_t size = rows_of(input(call, 0), "ptr"), count = rows_of(input(call, 1), "edges");
    if (size == 0) reject("ptr is empty; it needs one entry more than there are rows");
    const Index* offsets = required<Index>(input(call, 0), "ptr", size);
    int32_t* index = required<int32_t>(output(call, 0), "index", count);
    int32_t* rowptr = required<int32_t>(output(call, 1), "rowptr", size);

    device.each(size, NarrowOffsets<Index>{offsets, rowptr, count, device.alarm()});
    for (int32_t row = 0; device.alarmed() && row < size; ++row) {
      const long long offset = offsets[row], lowest = row ? offsets[row - 1] : 0;
      if (offset < lowest || offset > count) {
        reject_index(
            "offset %lld at position %d is outside [%lld, %d]: offsets may not decrease "
            "or pass the number of entries",
            offset, row, lowest, count);
      }
    }
    device.each((count + Device::kRun - 1) / Device::kRun, FindRows{rowptr, index, size - 1, count},
                16 * Device::kRun);
  });
}

}  // namespace xgnn::XGNN_TARGET
