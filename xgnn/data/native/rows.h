// One type of edges by target, as in a Grouping, with their times and weights.
#pragma once

#include "draws.h"
#include "support.h"

namespace xgnn {

// The constructor checks the arrays, so that no later draw has to. `times` and `weights` are
// optional, and in the order of `col`.
struct Rows {
  Vector<int32_t> rowptr, col, perm;
  int64_t num_sources;
  Vector<int64_t> times;  // ascending within a row
  Vector<double> weights;
  std::vector<double> sums;  // running, from the start of each row

  Rows(Vector<int32_t> rowptr, Vector<int32_t> col, Vector<int32_t> perm, int64_t sources,
       Vector<int64_t> times, Vector<double> weights)
      : rowptr(rowptr), col(col), perm(perm), num_sources(sources), times(times), weights(weights) {
    const int32_t *first = rowptr.data(), *last = first + rowptr.size();
    require(rowptr.size() && *first >= 0 && std::is_sorted(first, last) &&
                static_cast<size_t>(last[-1]) <= col.size() && col.size() == perm.size(),
            "the offsets do not fit the edges");
    require(std::all_of(col.data() + *first, col.data() + last[-1],
                        [=](int32_t node) { return node >= 0 && node < sources; }),
            "a source is out of range");
    require((!times.data() || times.size() == col.size()) &&
                (!weights.data() || weights.size() == col.size()),
            "the times or the weights do not fit the edges");
    if (!weights.data()) return;
    sums.resize(weights.size());
    for (const int32_t* row = first; row + 1 < last; ++row) {
      std::partial_sum(weights.data() + row[0], weights.data() + row[1], sums.data() + row[0]);
    }
  }

  int64_t num_targets() const { return rowptr.size() - 1; }

  const double* weights_from(int32_t edge) const {
    return sums.empty() ? nullptr : weights.data() + edge;
  }
  const double* sums_from(int32_t edge) const { return sums.empty() ? nullptr : &sums[0] + edge; }
};

// A range of consecutive edges in one row.
struct Window {
  int32_t first, size;
};

// Shortens each window to the edges that are no later than its time. These binary searches advance
// in step and without branches, so that their reads of memory overlap.
template <class TimeOf>
void keep_the_past(const Rows& rows, Window* windows, int64_t count, TimeOf time_of) {
  constexpr int kTogether = 128;
  const int64_t* times = rows.times.data();
  for (int64_t start = 0; start < count; start += kTogether) {
    struct Search {
      int64_t time;
      int32_t low, length, window;
    } searches[kTogether];
    int open = 0;
    for (int64_t i = start; i < std::min(start + kTogether, count); ++i) {
      searches[open] = {time_of(i), windows[i].first, windows[i].size, int32_t(i - start)};
      __builtin_prefetch(times + windows[i].first + windows[i].size / 2);
      open += windows[i].size > 0;
    }
    while (open) {
      const int before = std::exchange(open, 0);
      for (int i = 0; i < before; ++i) {
        Search search = searches[i];
        const int32_t half = search.length / 2, is_past = times[search.low + half] <= search.time;
        search.low += is_past * (search.length - half);
        search.length = half;
        __builtin_prefetch(times + search.low + half / 2);
        Window& window = windows[start + search.window];
        window.size = search.low - window.first;
        searches[open] = search;
        open += half > 0;
      }
    }
  }
}

}  // namespace xgnn
