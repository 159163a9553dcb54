// Draws pairs of nodes that are not linked.
#pragma once

#include "draws.h"
#include "support.h"

namespace xgnn {

// The candidates for one end of a pair. Draw i takes one of the first `limits[i]` nodes, by weight
// if the running `sums` of the weights are given. Without `limits` the end is fixed: draw i takes
// node i.
struct Pool {
  Vector<int64_t> nodes, limits;
  Vector<double> sums;

  Pool(Vector<int64_t> nodes, Vector<int64_t> limits, Vector<double> sums)
      : nodes(nodes), limits(limits), sums(sums) {
    require(nodes.size() <= INT32_MAX && (!sums.data() || sums.size() == nodes.size()) &&
                (!limits.data() || all_below(limits, nodes.size() + 1)),
            "the limits or the weights do not fit the nodes");
  }

  size_t draws() const { return limits.data() ? limits.size() : nodes.size(); }
  int64_t choices(size_t i) const { return limits.data() ? limits(i) : 1; }

  int64_t draw(size_t i, Random& random) const {
    return nodes(limits.data() ? random.place(limits(i), sums.data()) : i);
  }
};

// The sources and then the targets of pairs whose key, source * width + target, is not among the
// ascending `barred`. If a draw finds no such pair, it and all later ones are -1.
inline Result<int64_t> negatives(const Pool& sources, const Pool& targets, Vector<int64_t> barred,
                                 int64_t width, uint64_t seed) {
  const size_t count = targets.draws();
  require(sources.draws() == count, "the ends differ in number");
  auto out = std::make_unique_for_overwrite<int64_t[]>(2 * count);
  {
    const nb::gil_scoped_release release;
    std::fill_n(out.get(), 2 * count, -1);
    for (size_t i = 0; i < count && sources.choices(i) && targets.choices(i); ++i) {
      Random random(seed, i);
      // Enough tries that a source with only one free target fails with probability e^-32.
      int64_t tries = 10'000 + 32 * std::max(sources.choices(i), targets.choices(i));
      for (; tries && out[i] < 0; --tries) {
        const int64_t source = sources.draw(i, random), target = targets.draw(i, random);
        if (!std::binary_search(barred.data(), barred.data() + barred.size(),
                                source * width + target)) {
          out[i] = source, out[count + i] = target;
        }
      }
      if (out[i] < 0) break;
    }
  }
  return owning(std::move(out), 2 * count);
}

}  // namespace xgnn
