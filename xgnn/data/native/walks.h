// Random walks, with the second-order bias of node2vec (Grover and Leskovec 2016).
#pragma once

#include "rows.h"

namespace xgnn {

// A row lists, in ascending order, the nodes that a walk may go to. A step's weight is the edge's,
// times 1/p if it goes back, 1 if the node before also links to where it leads, and otherwise 1/q.
class Walker {
 public:
  Walker(const Rows& rows, double p, double q) : rows_(rows), back_(1 / p), away_(1 / q) {}

  // `before` is -1 at the start. At a dead end the walk stays where it is.
  int32_t step(int32_t before, int32_t node, Random& random) const {
    const int32_t row = rows_.rowptr(node), degree = rows_.rowptr(node + 1) - row;
    if (!degree) return node;
    const int32_t* next = rows_.col.data() + row;
    auto draw = [&] { return next[random.place(degree, rows_.sums_from(row))]; };
    if (before < 0 || (back_ == 1 && away_ == 1)) return draw();
    const double most = std::max({back_, 1.0, away_});
    for (int32_t tries = degree; tries; --tries) {
      const int32_t drawn = draw();
      if (random.unit() * most < bias(before, drawn)) return drawn;
    }
    // An extreme p or q refuses most draws. One pass over the row has the same distribution.
    const double* weights = rows_.weights_from(row);
    double total = 0;
    int32_t kept = next[0];
    for (int32_t i = 0; i < degree; ++i) {
      const double weight = bias(before, next[i]) * (weights ? weights[i] : 1);
      if (random.unit() * (total += weight) < weight) kept = next[i];
    }
    return kept;
  }

 private:
  double bias(int32_t before, int32_t node) const {
    if (node == before) return back_;
    const int32_t* col = rows_.col.data();
    const bool is_near =
        std::binary_search(col + rows_.rowptr(before), col + rows_.rowptr(before + 1), node);
    return is_near ? 1 : away_;
  }

  const Rows& rows_;
  double back_, away_;
};

// One walk for each start, concatenated: the start, and then the node after each of `length` steps.
inline Result<int64_t> walks(const Rows& rows, Vector<int64_t> starts, int32_t length, double p,
                             double q, uint64_t seed, int threads) {
  require(rows.num_sources == rows.num_targets() && all_below(starts, rows.num_sources),
          "a start is out of range");
  require(length >= 0 && p > 0 && q > 0, "the length, p or q is out of range");
  const size_t width = size_t(length) + 1;
  auto out = std::make_unique_for_overwrite<int64_t[]>(starts.size() * width);
  {
    const nb::gil_scoped_release release;
    const Walker walker(rows, p, q);
    in_parallel(starts.size(), threads, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        Random random(seed, i);
        int64_t* walk = &out[i * width];
        walk[0] = starts(i);
        for (int32_t at = 0; at < length; ++at) {
          walk[at + 1] = walker.step(at ? walk[at - 1] : -1, walk[at], random);
        }
      }
    });
  }
  return owning(std::move(out), starts.size() * width);
}

}  // namespace xgnn
