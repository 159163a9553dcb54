// The product of two CSR matrices, row by row (Gustavson 1978). A team owns one row of the result,
// and has a bit or a sum for each column. See xgnn/primitives/product.py.
#include <algorithm>

#include "matrix.h"
#include "team.h"

namespace xgnn::XGNN_TARGET {
namespace {

enum Input { kLeft = 0, kRight = 2, kCols = 4, kResult = 5 };

struct Factors {
  Matrix left, right;

  static Factors of(const Call& call, Device& device) {
    const Matrix right =
        Matrix::of(call, kRight, rows_of(input(call, kCols), "cols"), device.alarm());
    return {Matrix::of(call, kLeft, right.num_rows, device.alarm()), right};
  }

  int64_t work() const {
    const int64_t degree = std::min(right.num_entries / (right.num_rows + 1) + 1, 1 << 20);
    return 32 * (left.num_entries * degree + left.num_rows);
  }

  // Calls body(left position, right position, column) for the row's terms, in order. All members
  // call it together, and those without a term get the column -1.
  template <class Body>
  XGNN_INLINE void terms(const Team& team, int64_t row, Body body) const {
    const Span outer = left.row(row);
    for (int32_t first = outer.begin; first < outer.end; ++first) {
      const int32_t middle = left.column(first);
      if (middle < 0) continue;
      const Span inner = right.row(middle);
      for (int32_t start = inner.begin; start < inner.end; start += Team::kSize) {
        const int32_t second = start + team.rank;
        body(first, second, second < inner.end ? right.column(second) : -1);
      }
    }
  }
};

// A set of columns in three levels of bits, where a bit says that a word of the level below is in
// use. Emptying it gives the columns in ascending order, and takes no time for those not in it.
class Columns {
 public:
  static int64_t bytes(int32_t count) {
    return 8 * (count / 64 + count / 4096 + count / 262144 + 3);
  }

  XGNN_INLINE Columns(const Team& team, int32_t count)
      : low_(reinterpret_cast<uint64_t*>(team.scratch)),
        middle_(low_ + count / 64 + 1),
        top_(middle_ + count / 4096 + 1),
        top_words_(count / 262144 + 1) {}

  XGNN_INLINE void insert(const Team& team, int32_t column) const {
    if (column < 0) return;
    team.set_bits(low_ + (column >> 6), bit(column));
    team.set_bits(middle_ + (column >> 12), bit(column >> 6));
    if (top_words_ > 1) team.set_bits(top_ + (column >> 18), bit(column >> 12));
  }

  // Calls body(first column, bits) for each word in use, a word for each member at a time.
  template <class Body>
  XGNN_INLINE void drain(const Team& team, Body body) const {
    team.sync();
    for (int32_t top = 0; top < top_words_; ++top) {
      const uint64_t all = ~uint64_t{0} >> (64 - lesser<int64_t>(top_ - middle_, 64));
      for (uint64_t used = top_words_ > 1 ? take(team, top_ + top) : all; used; used &= used - 1) {
        const int32_t middle = top * 64 + lowest_bit(used);
        for (uint64_t words = take(team, middle_ + middle); words;) {
          int32_t own = -1;
          for (int member = 0; member < Team::kSize && words; ++member, words &= words - 1) {
            if (member == team.rank) own = middle * 64 + lowest_bit(words);
          }
          body(own * 64, own < 0 ? 0 : low_[own]);
          if (own >= 0) low_[own] = 0;
        }
      }
    }
  }

 private:
  static XGNN_INLINE uint64_t bit(int32_t index) { return uint64_t{1} << (index & 63); }

  static XGNN_INLINE uint64_t take(const Team& team, uint64_t* word) {
    const uint64_t bits = *word;
    team.sync();
    if (team.rank == 0) *word = 0;
    return bits;
  }

  uint64_t *low_, *middle_, *top_;
  int32_t top_words_;
};

XGNN_INLINE Columns columns_of(const Factors& factors, const Team& team, int64_t row) {
  const Columns columns(team, factors.right.num_cols);
  factors.terms(team, row, [&](int32_t, int32_t, int32_t column) { columns.insert(team, column); });
  return columns;
}

struct CountRow {
  Factors factors;
  int32_t* counts;

  XGNN_INLINE void operator()(const Team& team, int64_t row) const {
    int32_t own = 0, total = 0;
    columns_of(factors, team, row).drain(team, [&](int32_t, uint64_t bits) {
      own += count_bits(bits);
    });
    team.before(own, total);
    if (team.rank == 0) counts[row] = total;
  }
};

// Turns the counts into offsets in place. They stop just past the limit, which then refuses them.
struct SumCounts {
  int32_t* rowptr;
  int32_t num_rows;

  XGNN_INLINE void operator()(const Team& team, int64_t) const {
    int64_t total = 0;
    for (int32_t start = 0; start <= num_rows; start += Team::kSize) {
      const int32_t row = start + team.rank;
      const int64_t offset = team.before<int64_t>(row < num_rows ? rowptr[row] : 0, total);
      if (row <= num_rows) rowptr[row] = lesser(offset, kMaxSize + 1);
    }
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

  // Pads a run of positions, as far as they lie past the last row.
  XGNN_INLINE void operator()(int64_t run) const {
    const int64_t end = lesser<int64_t>((run + 1) * Device::kRun, capacity);
    for (int64_t i = greater<int64_t>(run * Device::kRun, rowptr[num_rows]); i < end; ++i) {
      write(i, -1, -1);
    }
  }
};

template <class Index>
struct ListRow {
  Factors factors;
  Pattern<Index> out;

  XGNN_INLINE void operator()(const Team& team, int64_t row) const {
    const Span span = span_at(out.rowptr, row, out.capacity);
    int64_t next = span.begin;
    columns_of(factors, team, row).drain(team, [&](int32_t first, uint64_t bits) {
      int64_t position = team.before<int64_t>(count_bits(bits), next);
      for (; bits && position < span.end; bits &= bits - 1) {
        out.write(position++, row, first + lowest_bit(bits));
      }
    });
  }
};

// Sums outside the result's pattern are never read, so they are left to grow.
template <class T>
struct SumRow {
  Factors factors;
  Matrix result;
  const T *left, *right;
  T* out;

  XGNN_INLINE void operator()(const Team& team, int64_t row) const {
    const Span span = result.row(row);
    if (span.begin == span.end) return;
    T* sums = reinterpret_cast<T*>(team.scratch);
    // Columns that repeat in the pattern would be cleared by several members at once.
    for (int32_t i = span.begin; team.rank == 0 && i < span.end; ++i) {
      if (const int32_t column = result.column(i); column >= 0) sums[column] = 0;
    }
    team.sync();
    factors.terms(team, row, [&](int32_t first, int32_t second, int32_t column) {
      team.add(sums, column, column < 0 ? 0 : left[first] * right[second]);
    });
    for (int32_t i = span.begin + team.rank; i < span.end; i += Team::kSize) {
      const int32_t column = result.column(i);
      out[i] = column < 0 ? 0 : sums[column];
    }
  }
};

template <class T>
struct ZeroOutside {
  Matrix result;
  T* out;

  XGNN_INLINE void operator()(int64_t run) const {
    const int32_t first = result.rowptr[0], last = result.rowptr[result.num_rows];
    const int64_t begin = run * Device::kRun;
    const int64_t end = lesser<int64_t>(begin + Device::kRun, result.num_entries);
    for (int64_t i = begin; i < lesser<int64_t>(end, first); ++i) out[i] = 0;
    for (int64_t i = greater<int64_t>(begin, last); i < end; ++i) out[i] = 0;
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
  teams(device, rows, Columns::bytes(factors.right.num_cols), factors.work(),
        CountRow{factors, rowptr});
  teams(device, 1, 0, 0, SumCounts{rowptr, rows});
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
    teams(device, rows, Columns::bytes(factors.right.num_cols), factors.work(),
          ListRow<Index>{factors, out});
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
    T* out = required<T>(output(call, 0), "the output", result.num_entries);
    teams(device, result.num_rows, result.num_cols * int64_t{sizeof(T)}, factors.work(),
          SumRow<T>{factors, result, required<T>(left, "left", factors.left.num_entries),
                    required<T>(right, "right", factors.right.num_entries), out});
    device.each(runs_in(result.num_entries), ZeroOutside<T>{result, out}, Device::kRun);
    check_columns(device);
  });
}

}  // namespace xgnn::XGNN_TARGET
