// Grows a batch's subgraph, one hop and one type of edges at a time.
#pragma once

#include "rows.h"

namespace xgnn {

// The nodes of one type in a batch, in the order in which they were met. A node's *place* is its
// position in that order, which is its number in the batch.
//
// In a disjoint batch each seed grows a tree of its own, and a node has a place in each tree that
// reaches it. `places_` then holds one tree at a time, and otherwise the whole batch.
class Numbering {
 public:
  explicit Numbering(size_t nodes) : places_(nodes, -1) {}

  size_t size() const { return nodes_.size(); }
  Result<int64_t> nodes() const { return copy_of(nodes_); }
  Result<int64_t> trees() const { return copy_of(trees_); }

  // A disjoint batch has `num_trees` above 0, and these seeds are the roots from `first_tree` on.
  // Otherwise a seed that repeats keeps each of its places, and edges leave from the first.
  void start(Vector<int64_t> seeds, int64_t first_tree, int64_t num_trees) {
    require(all_below(seeds, places_.size()), "a seed is out of range");
    require(!num_trees || (0 <= first_tree && num_trees <= INT32_MAX &&
                           first_tree + std::ssize(seeds) <= num_trees),
            "a tree is out of range");
    if (!is_blank_) {
      for (const int32_t node : nodes_) places_[node] = -1;
    }
    nodes_.clear(), trees_.clear(), spans_.clear();
    newest_.assign(num_trees, -1);
    is_blank_ = num_trees > 0;
    for (size_t i = 0; i < seeds.size(); ++i) {
      nodes_.push_back(seeds(i));
      if (num_trees)
        grow(first_tree + i);
      else if (places_[seeds(i)] < 0)
        places_[seeds(i)] = i;
    }
  }

  // Draws edges into the targets at the places [begin, end), and adds their sources to these nodes.
  // Returns, end to end, the sources' places, the targets' places and the edges' ids.
  // `times` has each tree's, and with `latest` only the last `fanout` edges before it are drawn.
  Result<int64_t> expand(const Rows& rows, const Numbering& targets, int64_t begin, int64_t end,
                         int64_t fanout, bool replace, bool latest, Vector<int64_t> times,
                         uint64_t seed, int threads) {
    std::unique_ptr<int64_t[]> out;
    int64_t total;
    {
      const nb::gil_scoped_release release;
      std::vector<Window> windows = visible(rows, targets, begin, end, times, fanout ? threads : 0);
      std::vector<int64_t> starts(end - begin + 1);
      replace &= fanout >= 0;
      for (int64_t i = 0; i < end - begin; ++i) {
        auto& [first, degree] = windows[i];
        if (latest && 0 <= fanout && fanout < degree) first += degree - fanout, degree = fanout;
        const bool all = fanout < 0 || degree == 0 || (degree < fanout && !replace);
        starts[i + 1] = starts[i] + (all ? degree : std::min<int64_t>(fanout, INT32_MAX));
        require(starts[i + 1] + size() < INT32_MAX, "a batch would have over 2 billion edges");
      }
      total = starts.back();
      out = std::make_unique_for_overwrite<int64_t[]>(3 * total);
      int64_t *source = out.get(), *target = source + total, *id = target + total;
      in_parallel(end - begin, threads, [&](int64_t first, int64_t last) {
        for (int64_t i = first; i < last; ++i) {
          const auto [row, degree] = windows[i];
          choose(id + starts[i], starts[i + 1] - starts[i], degree, replace, rows.weights_from(row),
                 rows.sums_from(row), Random(seed, i));
          for (int64_t e = starts[i]; e < starts[i + 1]; ++e) {
            id[e] += row, target[e] = begin + i;
            __builtin_prefetch(rows.col.data() + id[e], 0, 2);
            __builtin_prefetch(rows.perm.data() + id[e], 0, 2);
          }
        }
        // A loop of its own, so that many of these reads are in flight at once.
        for (int64_t e = starts[first]; e < starts[last]; ++e) {
          source[e] = rows.col.data()[id[e]], id[e] = rows.perm.data()[id[e]];
        }
      });
      nodes_.reserve(size() + total);
      for_each_tree(targets, begin, total ? end : begin, [&](int64_t first, int64_t last) {
        number(source, starts[first - begin], starts[last - begin], total);
      });
    }
    return owning(std::move(out), 3 * total);
  }

  // Every edge from these nodes into `targets`, within a tree and no later than its time.
  // Returns, edge by edge, the source's place, the target's place and the id.
  Result<int64_t> induce(const Rows& rows, const Numbering& targets, Vector<int64_t> times) {
    std::vector<int32_t> out;
    {
      const nb::gil_scoped_release release;
      const std::vector<Window> windows = visible(rows, targets, 0, targets.size(), times, 1);
      for_each_tree(targets, 0, targets.size(), [&](int32_t first, int32_t last) {
        for (int32_t target = first; target < last; ++target) {
          const auto [row, degree] = windows[target];
          for (int32_t e = row; e < row + degree; ++e) {
            const int32_t source = places_[rows.col.data()[e]];
            if (source >= 0) out.insert(out.end(), {source, target, rows.perm.data()[e]});
          }
        }
      });
    }
    return copy_of(out);
  }

 private:
  // The range of places that one step added to a tree, and the index of the tree's previous span,
  // or -1.
  struct Span {
    int32_t begin, end, previous;
  };

  // For each target in [begin, end), the edges into it that are no later than its tree's time. With
  // `threads` = 0, every window is empty.
  std::vector<Window> visible(const Rows& rows, const Numbering& targets, int64_t begin,
                              int64_t end, const Vector<int64_t>& times, int threads) const {
    require(rows.num_sources == std::ssize(places_) &&
                rows.num_targets() == std::ssize(targets.places_) && 0 <= begin && begin <= end &&
                end <= std::ssize(targets.nodes_) && targets.newest_.size() == newest_.size(),
            "the nodes do not fit the edges");
    require(!rows.times.data() || begin == end || (times.size() == newest_.size() && times.size()),
            "edges with times need a time for each tree");
    std::vector<Window> windows(end - begin);
    const int32_t *nodes = targets.nodes_.data() + begin, *rowptr = rows.rowptr.data();
    in_parallel(threads ? end - begin : 0, threads, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) {
        windows[i] = {rowptr[nodes[i]], rowptr[nodes[i] + 1] - rowptr[nodes[i]]};
      }
      if (!rows.times.data()) return;
      keep_the_past(rows, &windows[first], last - first,
                    [&](int64_t i) { return times(targets.trees_[begin + first + i]); });
    });
    return windows;
  }

  // Calls `body` for each run of targets in one tree, while `places_` holds that tree.
  template <class Body>
  void for_each_tree(const Numbering& targets, int64_t begin, int64_t end, Body body) {
    if (newest_.empty()) return body(begin, end);
    is_blank_ = false;  // in case `body` throws
    for (int64_t first = begin, last = begin; first < end; first = last) {
      const int32_t tree = targets.trees_[first];
      while (last < end && targets.trees_[last] == tree) ++last;
      for_each_place(tree, [&](int32_t place) { places_[nodes_[place]] = place; });
      body(first, last);
      grow(tree);
      for_each_place(tree, [&](int32_t place) { places_[nodes_[place]] = -1; });
    }
    is_blank_ = true;
  }

  template <class Body>
  void for_each_place(int32_t tree, Body body) const {
    for (int32_t span = newest_[tree]; span >= 0; span = spans_[span].previous) {
      for (int32_t place = spans_[span].begin, end = spans_[span].end; place < end; ++place) {
        body(place);
      }
    }
  }

  // Assigns to the tree all nodes that were added since the last call.
  void grow(int32_t tree) {
    if (trees_.size() == size()) return;
    spans_.push_back({int32_t(trees_.size()), int32_t(size()), newest_[tree]});
    newest_[tree] = spans_.size() - 1;
    trees_.resize(size(), tree);
  }

  // Replaces the sources in [begin, end) by their places. Whether a node is new is as good as
  // random, so there is no branch on it.
  void number(int64_t* sources, int64_t begin, int64_t end, int64_t total) {
    int32_t known = size();
    nodes_.resize(known + end - begin);
    for (int64_t e = begin; e < end; ++e) {
      __builtin_prefetch(&places_[sources[std::min(e + 16, total - 1)]]);
      int32_t& place = places_[sources[e]];
      const int32_t is_new = place < 0;
      nodes_[known] = sources[e];
      sources[e] = place += is_new * (known + 1);
      known += is_new;
    }
    nodes_.resize(known);
  }

  std::vector<int32_t> places_;         // of each node of the graph, or -1
  std::vector<int32_t> nodes_, trees_;  // at each place
  std::vector<int32_t> newest_;         // each tree's last span, or -1
  std::vector<Span> spans_;
  bool is_blank_ = true;  // whether `places_` is all -1
};

}  // namespace xgnn
