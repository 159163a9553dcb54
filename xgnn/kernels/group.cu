// The kernels that build groupings: `group` and `group_both` from the edges' ends, and `expand`
// from row offsets. See xgnn/core/primitives/group.py.
#include "grouping.h"

#ifdef XGNN_CUDA
#include "cuda/sort.h"
#else
#include "cpu/sort.h"
#endif

namespace xgnn::XGNN_TARGET {
namespace {

// `own` and `other` are the positions of the inputs that hold the edges' two ends. The input after
// each has that end's number of nodes as its length. The side has four outputs, from `first_output`
// on.
template <class Index>
Side<Index> side_of(const Call& call, int own, int other, int first_output) {
  const int32_t count = rows_of(input(call, own), "index");
  const int32_t num_rows = rows_of(input(call, own + 1), "rows");
  const Index* rows = required<Index>(input(call, own), "index", count);
  const Index* cols = optional<Index>(input(call, other), "other", count);
  int32_t* col = required<int32_t>(output(call, first_output + 2), "col", cols ? count : 0);
  return {rows,
          cols ? cols : rows,
          num_rows,
          cols ? rows_of(input(call, other + 1), "cols") : num_rows,
          required<int32_t>(output(call, first_output), "the index output", count),
          required<int32_t>(output(call, first_output + 1), "rowptr", num_rows + 1),
          cols ? col : nullptr,
          required<int32_t>(output(call, first_output + 3), "perm", count)};
}

template <class Index>
[[noreturn]] void reject_ends(const Side<Index>& side, int32_t count, bool by_source) {
  for (int32_t id = 0; id < count; ++id) {
    const long long row = side.own[id], col = side.other[id];
    const bool bad_row = row < 0 || row >= side.num_rows;
    if (row == -1 || col == -1 || !(bad_row || col < 0 || col >= side.num_cols)) continue;
    const char* end = !side.col ? "index" : bad_row == by_source ? "source" : "target";
    reject_index("%s %lld at position %d is outside [0, %d); only -1 marks padding", end,
                 bad_row ? row : col, id, bad_row ? side.num_rows : side.num_cols);
  }
  reject_index("the indices changed while a kernel was reading them");
}

template <class Index>
struct Offsets {
  const Index* given;
  int32_t* rowptr;
  int32_t num_edges;
  Alarm alarm;

  XGNN_INLINE bool is_bad(int64_t row) const {
    return given[row] < 0 || given[row] > num_edges || (row > 0 && given[row] < given[row - 1]);
  }
};

template <class Index>
struct NarrowOffsets : Offsets<Index> {
  XGNN_INLINE void operator()(int64_t row) const {
    if (this->is_bad(row)) this->alarm.raise();
    this->rowptr[row] = lesser<Index>(greater<Index>(this->given[row], 0), this->num_edges);
  }
};

// Marks the offsets as spoiled. It is a separate step, or it would race with the write of the first
// offset.
template <class Index>
struct MarkBadOffsets : Offsets<Index> {
  XGNN_INLINE void operator()(int64_t row) const {
    if (this->is_bad(row)) this->rowptr[0] = kSpoiled;
  }
};

// Finds the rows of a run of neighbouring edges. Edges outside every row are padding.
struct FindRows {
  int32_t *rowptr, *index;
  int32_t num_rows, num_edges, runs;

  XGNN_INLINE void operator()(int64_t run) const {
    const int32_t begin = run * Device::kRun, end = lesser(begin + Device::kRun, num_edges);
    if (rowptr[0] == kSpoiled) {
      for (int32_t id = begin; id < end; ++id) index[id] = kBadIndex;
      for (int64_t row = run + 1; row <= num_rows; row += runs) rowptr[row] = kSpoiled;
      return;
    }
    int32_t row = row_holding(rowptr, num_rows, begin);
    for (int32_t id = begin; id < end; ++id) {
      while (row < num_rows && rowptr[row + 1] <= id) ++row;
      index[id] = row < num_rows && rowptr[row] <= id ? row : kPadding;
    }
  }
};

}  // namespace

void sort_by_key(Device& device, const int32_t* keys, int32_t count, int32_t num_rows,
                 int32_t* rowptr, int32_t* perm) {
  int32_t* checked = device.scratch<int32_t>(count);
  const Side<int32_t> side{keys, keys, num_rows, num_rows, checked, rowptr, nullptr, perm};
  sort_edges(device, Sides<int32_t>{{side}, 1, count, nullptr});
}

void group(const Call& call, Device::Context& context) {
  Device device(context);
  with_type<int32_t, int64_t>(input(call, 0), "index", [&](auto type) {
    using Index = decltype(type);
    const int32_t count = rows_of(input(call, 0), "index");
    const Side<Index> side = side_of<Index>(call, 0, 2, 0);
    sort_edges(device, Sides<Index>{{side}, 1, count, nullptr});
    if (device.alarmed()) reject_ends(side, count, option(call, 0));
  });
}

void group_both(const Call& call, Device::Context& context) {
  Device device(context);
  with_type<int32_t, int64_t>(input(call, 0), "source", [&](auto type) {
    using Index = decltype(type);
    const int32_t count = rows_of(input(call, 0), "source");
    require(input(call, 2), "target");
    const Side<Index> by_source = side_of<Index>(call, 0, 2, 0);
    const Side<Index> by_target = side_of<Index>(call, 2, 0, 4);
    const Array& origin = input(call, 4);
    const int32_t offsets = origin.rank < 0 ? 0 : rows_of(origin, "origin");
    const int32_t* inherited = offsets ? required<int32_t>(origin, "origin", offsets) : nullptr;
    sort_edges(device, Sides<Index>{{by_source, by_target}, 2, count, inherited});
    if (device.alarmed()) reject_ends(by_source, count, true);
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

    const Offsets<Index> both{offsets, rowptr, count, device.alarm()};
    device.each(size, NarrowOffsets<Index>{both});
    for (int32_t row = 0; device.alarmed() && row < size; ++row) {
      const long long offset = offsets[row], lowest = row ? offsets[row - 1] : 0;
      if (offset < lowest || offset > count) {
        reject_index(
            "offset %lld at position %d is outside [%lld, %d]: offsets may not decrease "
            "or pass the number of entries",
            offset, row, lowest, count);
      }
    }
    if (!kCanRaise) device.each(size, MarkBadOffsets<Index>{both});
    const int32_t runs = (count + Device::kRun - 1) / Device::kRun;
    device.each(runs, FindRows{rowptr, index, size - 1, count, runs}, 16 * Device::kRun);
  });
}

}  // namespace xgnn::XGNN_TARGET
