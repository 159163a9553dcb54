// The pattern of a CSR matrix, read so that no bad offset or column leads out of bounds.
#pragma once

#include "rows.h"

namespace xgnn::XGNN_TARGET {

struct Span {
  int32_t begin, end;
};

// The entries between two neighbouring offsets, kept within [0, count].
XGNN_INLINE Span span_at(const int32_t* offsets, int64_t row, int32_t count) {
  const int32_t begin = lesser(greater(offsets[row], 0), count);
  return {begin, lesser(greater(offsets[row + 1], begin), count)};
}

// The number of rows between the offsets in `array`.
inline int32_t rows_between(const Array& array, const char* name) {
  if (rows_of(array, name) == 0) reject("%s is empty; it needs one entry more than rows", name);
  return rows_of(array, name) - 1;
}

struct Matrix {
  const int32_t *rowptr, *col;
  int32_t num_rows, num_cols, num_entries;
  Alarm alarm;

  // From two neighbouring inputs: the offsets, and the columns.
  static Matrix of(const Call& call, int position, int32_t num_cols, Alarm alarm) {
    const Array &rowptr = input(call, position), &col = input(call, position + 1);
    const int32_t rows = rows_between(rowptr, "rowptr"), entries = rows_of(col, "col");
    return {required<int32_t>(rowptr, "rowptr", rows + 1),
            required<int32_t>(col, "col", entries),
            rows,
            num_cols,
            entries,
            alarm};
  }

  XGNN_INLINE Span row(int64_t index) const { return span_at(rowptr, index, num_entries); }

  // -1 for a column that is out of range.
  XGNN_INLINE int32_t column(int32_t position) const {
    const int32_t found = col[position];
    if (__builtin_expect(within(found, num_cols), 1)) return found;
    alarm.raise();
    return -1;
  }
};

}  // namespace xgnn::XGNN_TARGET
