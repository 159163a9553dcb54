// The product of two CSR matrices, row by row (Gustavson 1978). A team owns one row of the result,
// and has a table with a bit or a sum for each column. See xgnn/core/primitives/product.py.
//
// A row that is too short to keep a team busy needs no table: one thread goes through its terms
// again for each entry of the result. The order of each sum is that of the terms either way.
#include <algorithm>

#include "columns.h"
#include "matrix.h"
#include "offsets.h"
#include "team.h"

namespace xgnn::XGNN_TARGET {
namespace {

enum Input { kLeft = 0, kRight = 2, kCols = 4, kResult = 5 };

constexpr int kMostMembers = 256;
constexpr int kMostTables = 1024;  // MOST_TABLES in xgnn/core/primitives/product.py

// The positions of two entries whose product is a term.
struct Term {
  int32_t first, second;
};

// The range of the terms of one entry of the left factor.
struct Terms {
  int32_t first, begin, end;

  static XGNN_INLINE Term none() { return {-1, -1}; }
  XGNN_INLINE int32_t size() const { return end - begin; }
  XGNN_INLINE Term operator[](int32_t i) const { return {first, begin + i}; }

  XGNN_INLINE void each(auto body) const {
    for (int32_t second = begin; second < end; ++second) body(Term{first, second});
  }
};

struct Factors {
  Matrix left, right;

  static Factors of(const Call& call, Device& device) {
    const Matrix right =
        Matrix::of(call, kRight, rows_of(input(call, kCols), "cols"), device.alarm());
    return {Matrix::of(call, kLeft, right.num_rows, device.alarm()), right};
  }

  // The size of a team suits the mean row, or the hubs that a large matrix can have.
  Job job() const {
    const int64_t degree = std::min(right.num_entries / (right.num_rows + 1) + 1, 1 << 20);
    const int64_t terms = left.num_entries * degree;
    const int64_t entries = int64_t{left.num_entries} + right.num_entries;
    return {.count = left.num_rows,
            .work = 32 * (terms + left.num_rows),
            .members = std::max(terms / (left.num_rows + 1), terms / 1024),
            .teams = std::min<int64_t>(entries / 128 + 1, kMostTables)};
  }

  XGNN_INLINE Terms terms_of(int32_t first) const {
    const int32_t middle = left.column(first);
    if (middle < 0) return {};
    const Span inner = right.row(middle);
    return {first, inner.begin, inner.end};
  }

  // Whether a walk through the row's terms takes no more than `steps`.
  XGNN_INLINE bool is_short(int64_t row, int64_t steps) const {
    if (steps == 0) return false;
    const Span outer = left.row(row);
    steps -= outer.end - outer.begin;
    for (int32_t first = outer.begin; first < outer.end && steps >= 0; ++first) {
      steps -= terms_of(first).size();
    }
    return steps >= 0;
  }

  // Calls body(term, column) for the row's terms, in order. All members call it together, and those
  // without a term get the column -1. A capture of `this` would keep its fields out of registers.
  template <class Body>
  XGNN_INLINE void terms(const auto& team, int64_t row, Body body) const {
    const Span outer = left.row(row);
    for (int32_t start = outer.begin; start < outer.end; start += team.size) {
      const int32_t first = start + team.rank;
      team.spread(first < outer.end ? terms_of(first) : Terms{},
                  [=, right = right](Term term, int64_t) {
                    body(term, team.size > 1 && term.second < 0 ? -1 : right.column(term.second));
                  });
    }
  }
};

// Gives `out` the columns of each row in ascending order, as words of bits.
template <class Out>
struct FindColumns {
  Factors factors;
  Out out;

  int64_t scratch_bytes() const { return Columns::bytes(factors.right.num_cols); }

  // The 64 columns from the least that is at least `from`.
  XGNN_INLINE Bits next_word(int64_t row, int32_t from) const {
    Bits word{0, 0};
    factors.terms(Solo{}, row, [&](Term, int32_t column) {
      if (column >= from) word.keep_least(column);
    });
    return word;
  }

  XGNN_INLINE int64_t start(int64_t row) const {
    if (!factors.is_short(row, kSmallItem)) return 1;
    out.row(Solo{}, row, [&](auto take) {
      for (Bits word = next_word(row, 0); !word.empty(); word = next_word(row, word.first + 64)) {
        take(word);
      }
    });
    return 0;
  }

  XGNN_INLINE void operator()(const auto& team, int64_t row) const {
    const Columns columns(team.scratch, factors.right.num_cols);
    factors.terms(team, row, [=](Term, int32_t column) { columns.insert(team, column); });
    out.row(team, row, [=](auto take) { columns.drain(team, take); });
  }
};

struct Counts {
  int32_t* counts;

  XGNN_INLINE void row(const auto& team, int64_t row, auto each_word) const {
    int32_t own = 0;
    each_word([&](Bits word) { own += word.size(); });
    const int32_t total = team.sum(own);
    if (team.rank == 0) counts[row] = total;
  }
};

template <class Index>
struct Pattern {
  const int32_t* rowptr;
  Index* index;  // [2, capacity]
  int32_t* col;
  int32_t num_rows, capacity;

  XGNN_INLINE void write(int64_t position, int32_t row, int32_t column) const {
    index[position] = row;
    index[capacity + position] = col[position] = column;
  }

  XGNN_INLINE void row(const auto& team, int64_t row, auto each_word) const {
    const Span span = span_at(rowptr, row, capacity);
    int64_t next = span.begin;
    each_word([&](Bits word) {
      next += team.spread(word, [&](int32_t column, int64_t i) {
        if (column >= 0 && next + i < span.end) write(next + i, row, column);
      });
    });
  }

  // Pads those positions of a run that lie past the last row.
  XGNN_INLINE void operator()(int64_t run) const {
    const int64_t end = lesser<int64_t>((run + 1) * Device::kRun, capacity);
    for (int64_t i = greater<int64_t>(run * Device::kRun, rowptr[num_rows]); i < end; ++i) {
      write(i, -1, -1);
    }
  }
};

// Each entry of a short row has its own thread, so the row may be longer than in `FindColumns`.
constexpr int kShortSum = 8 * kSmallItem;

// Sums outside the result's pattern are never read, so they are left to grow.
template <class T>
struct SumLongRow {
  Factors factors;
  Matrix result;
  const T *left, *right;
  T* out;

  int64_t scratch_bytes() const { return result.num_cols * int64_t{sizeof(T)}; }

  XGNN_INLINE int64_t start(int64_t row) const { return !factors.is_short(row, kShortSum); }

  XGNN_INLINE void operator()(const auto& team, int64_t row) const {
    const Span span = result.row(row);
    if (span.begin == span.end) return;
    T* sums = reinterpret_cast<T*>(team.scratch);
    for (int32_t i = span.begin + team.rank; i < span.end; i += team.size) {
      if (const int32_t column = result.column(i); column >= 0) sums[column] = 0;
    }
    team.sync();
    factors.terms(team, row, [=, left = left, right = right](Term term, int32_t column) {
      team.add(sums, column, column < 0 ? 0 : left[term.first] * right[term.second]);
    });
    team.sync();
    for (int32_t i = span.begin + team.rank; i < span.end; i += team.size) {
      const int32_t column = result.column(i);
      out[i] = column < 0 ? 0 : sums[column];
    }
  }
};

// Writes those entries of a run that lie in short rows or in no row.
template <class T>
struct SumOtherEntries {
  Factors factors;
  Matrix result;
  const T *left, *right;
  T* out;

  XGNN_INLINE void sum_if_short(int32_t entry) const {
    const int32_t row = row_holding(result.rowptr, result.num_rows, entry);
    if (!factors.is_short(row, kShortSum)) return;
    const int32_t wanted = result.column(entry);
    T sum = 0;
    factors.terms(Solo{}, row, [&](Term term, int32_t column) {
      if (column == wanted && column >= 0) sum += left[term.first] * right[term.second];
    });
    out[entry] = sum;
  }

  XGNN_INLINE void operator()(int64_t run) const {
    const int64_t begin = run * Device::kRun;
    const int64_t end = lesser<int64_t>(begin + Device::kRun, result.num_entries);
    const int64_t first = lesser(greater<int64_t>(result.rowptr[0], begin), end);
    const int64_t last = lesser(greater<int64_t>(result.rowptr[result.num_rows], first), end);
    for (int64_t i = begin; i < first; ++i) out[i] = 0;
    for (int64_t i = first; i < last && kShortSum > 0; ++i) sum_if_short(i);
    for (int64_t i = last; i < end; ++i) out[i] = 0;
  }
};

int64_t runs_in(int32_t count) { return (count + Device::kRun - 1) / Device::kRun; }

void check_columns(const Device& device) {
  if (device.alarmed()) reject_index("a matrix has a column that is out of range");
}

}  // namespace

void product_rows(const Call& call, Device::Context& context) {
  Device device(context);
  const Factors factors = Factors::of(call, device);
  const int32_t rows = factors.left.num_rows;
  int32_t* rowptr = required<int32_t>(output(call, 0), "the output", rows + 1);
  const Tiles tiles = Tiles::of(device, rowptr, rows);  // first: the tables take all other scratch
  triage<kMostMembers>(device, factors.job(), FindColumns<Counts>{factors, {rowptr}});
  counts_to_offsets(device, tiles);
  check_columns(device);
}

void product_pattern(const Call& call, Device::Context& context) {
  Device device(context);
  with_type<int32_t, int64_t>(output(call, 0), "index", [&](auto type) {
    using Index = decltype(type);
    const Factors factors = Factors::of(call, device);
    const int32_t rows = factors.left.num_rows, capacity = rows_of(output(call, 1), "col");
    const Pattern<Index> out{required<int32_t>(input(call, kResult), "rowptr", rows + 1),
                             required<Index>(output(call, 0), "index", 2, capacity),
                             required<int32_t>(output(call, 1), "col", capacity), rows, capacity};
    triage<kMostMembers>(device, factors.job(), FindColumns<Pattern<Index>>{factors, out});
    device.each(runs_in(capacity), out, Device::kRun);
    check_columns(device);
  });
}

void product_values(const Call& call, Device::Context& context) {
  Device device(context);
  const Array &left = input(call, kResult + 2), &right = input(call, kResult + 3);
  with_type<float, double, int32_t, int64_t>(left, "left", [&](auto type) {
    using T = decltype(type);
    const Factors factors = Factors::of(call, device);
    const Matrix result = Matrix::of(call, kResult, factors.right.num_cols, device.alarm());
    if (result.num_rows != factors.left.num_rows) {
      reject("the result has %d rows; expected %d", result.num_rows, factors.left.num_rows);
    }
    const T* a = required<T>(left, "left", factors.left.num_entries);
    const T* b = required<T>(right, "right", factors.right.num_entries);
    T* out = required<T>(output(call, 0), "the output", result.num_entries);
    triage<kMostMembers>(device, factors.job(), SumLongRow<T>{factors, result, a, b, out});
    device.each(runs_in(result.num_entries), SumOtherEntries<T>{factors, result, a, b, out},
                Device::kRun);
    check_columns(device);
  });
}

}  // namespace xgnn::XGNN_TARGET
