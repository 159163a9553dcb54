// The nearest points to each query, in its own graph. See xgnn/core/primitives/points.py.
//
// Neighbours are ordered by squared distance, summed axis by axis, and then by index. The least and
// greatest distance to a box are summed in the same way, so even after rounding, every point of the
// box lies between them. The result therefore does not depend on the tree.
#include <algorithm>

#include "matrix.h"
#include "offsets.h"
#include "ranking.h"
#include "tree_builder.h"

namespace xgnn::XGNN_TARGET {
namespace {

enum Input { kPoints, kWanted, kGraphs, kQueries, kQueryGraphs, kRowptr, kShortLists };
enum Option { kRadius, kLoop, kMost };

// Counts the points that it is given, up to `most`. If they are few, it has them in order too.
template <class T>
struct Tally {
  Ranking<T> few;
  int32_t most;
  Rank<T> worst;  // as in Ranking
  int32_t found = 0;

  XGNN_INLINE void add(int32_t count) {
    found = lesser(found + count, most);
    if (found == most) worst = {-1, -1};
  }

  XGNN_INLINE void take(Rank<T> rank) {
    if (found < few.wanted) few.take(rank);
    add(1);
  }
};

// One thread owns a query, and gives the points that it meets to a Ranking or a Tally.
template <class T>
struct Search {
  Tree<T> tree;
  Points<T> queries;
  Rank<T> limit;
  bool same, loop;

  struct Query {
    const T* point;
    int32_t graph, skipped;
  };

  static Search of(const Call& call, Device& device) {
    const int32_t axes = features_of(input(call, kPoints), "x", 0).total;
    const auto points = Points<T>::of(input(call, kPoints), input(call, kGraphs), "x", axes);
    const bool same = input(call, kQueries).rank < 0;
    const auto queries =
        same ? points : Points<T>::of(input(call, kQueries), input(call, kQueryGraphs), "y", axes);
    const double radius = option(call, kRadius);
    const Rank<T> limit =
        radius < 0 ? Rank<T>{kInfinity<T>, kNobody} : Rank<T>{static_cast<T>(radius * radius), -1};
    return {build_tree(device, points), queries, limit, same, option(call, kLoop) != 0};
  }

  // The worst-case cost of a query that keeps `kept` points. In many dimensions it meets every
  // point.
  int64_t cost(int64_t kept = 0) const {
    const int64_t met = std::min<int64_t>(tree.points.count, 1024ll << std::min(queries.axes, 20));
    return std::min<int64_t>((queries.axes + 16ll) * (met + 256) + 128 * kept, 1 << 27);
  }

  // The queries take their turns in the tree's order, for the cache.
  XGNN_INLINE int32_t query_at(int64_t turn) const { return same ? tree.slots[turn].id : turn; }

  // A lower bound on the rank of every point in a node of the tree.
  XGNN_INLINE Rank<T> reach(const Query& query, int64_t begin, int64_t size) const {
    const Rank<T> never{kInfinity<T>, kNobody};
    if (begin >= tree.points.count) return never;
    const int64_t node = tree.node(begin, size);
    const Summary& summary = tree.summaries[node];
    if (query.graph < summary.first_graph || query.graph > summary.last_graph) return never;
    const T* box = tree.box(node);
    T distance = 0;
    for (int64_t axis = 0; axis < queries.axes; ++axis) {
      const T value = query.point[axis];
      const T gap = value - lesser(greater(value, box[2 * axis]), box[2 * axis + 1]);
      distance += gap * gap;
    }
    return {distance, summary.first_id};
  }

  XGNN_INLINE bool takes_whole(const Query&, Ranking<T>&, int64_t, int64_t) const { return false; }

  // A node that lies wholly within the limit is counted at once, unless it may hold the point to
  // skip. The test pays only in a crowd.
  XGNN_INLINE bool takes_whole(const Query& query, Tally<T>& tally, int64_t begin,
                               int64_t size) const {
    if (tally.found < greater(tally.few.wanted, 64) || (query.skipped >= 0 && !same)) return false;
    const int64_t node = tree.node(begin, size);
    const Summary& summary = tree.summaries[node];
    if (summary.first_graph != summary.last_graph) return false;
    const T* box = tree.box(node);
    T distance = 0;
    bool holds_query = query.skipped >= 0;
    for (int64_t axis = 0; axis < queries.axes; ++axis) {
      const T below = query.point[axis] - box[2 * axis],
              above = box[2 * axis + 1] - query.point[axis];
      distance += greater(below, above) * greater(below, above);
      holds_query &= lesser(below, above) >= 0;
    }
    if (holds_query || !(Rank<T>{distance, kNobody - 1} < limit)) return false;
    tally.add(summary.count);
    return true;
  }

  XGNN_INLINE void scan(const Query& query, auto& best, int64_t begin) const {
    constexpr int kTogether = Device::kRun > 1 ? kLeaf : 1;  // SIMD lanes, which only a CPU has
    for (int first = 0; first < kLeaf; first += kTogether) {
      T sums[kTogether] = {};
      for (int64_t axis = 0; axis < queries.axes; ++axis) {
        const T *values = tree.leaf(begin) + axis * kLeaf + first, own = query.point[axis];
        for (int i = 0; i < kTogether; ++i) sums[i] += (own - values[i]) * (own - values[i]);
      }
      uint32_t near = 0;
      for (int i = 0; i < kTogether; ++i) near |= sums[i] <= best.worst.distance ? 1u << i : 0;
      for (; near; near &= near - 1) {
        const int i = kTogether == 1 ? 0 : lowest_bit(near);
        const Slot<T>& slot = tree.slots[begin + first + i];
        const Rank<T> rank{sums[i], slot.id};
        if (slot.graph == query.graph && slot.id != query.skipped && rank < best.worst) {
          best.take(rank);
        }
      }
    }
  }

  // Depth first and nearer child first. `pending` has the size of each sibling still to be tried.
  XGNN_INLINE void walk(int32_t id, auto& best) const {
    const Query query{queries.at(id), queries.graph(id), loop ? -1 : id};
    if (query.graph < 0) return;
    int64_t begin = 0, size = tree.root_size, pending = 0;
    for (Rank<T> here = reach(query, begin, size);;) {
      const bool enters = here < best.worst && !takes_whole(query, best, begin, size);
      if (enters && size > kLeaf) {
        size /= 2;
        const Rank<T> left = reach(query, begin, size), right = reach(query, begin + size, size);
        const bool turn = right.distance < left.distance;
        here = chosen(turn, right, left);
        begin += turn ? size : 0;
        pending |= chosen(turn, left, right) < best.worst ? size : 0;
        continue;
      }
      if (enters) scan(query, best, begin);
      if (!pending) return;
      size = pending & -pending;
      pending ^= size;
      begin = (begin & -size) ^ size;
      here = reach(query, begin, size);
    }
  }
};

// A table with a row of `width` neighbours for each query.
template <class T>
struct Table {
  int32_t width;
  T* distances;
  int32_t* ids;

  static Table of(const Call& call, Device& device, int position, int32_t count) {
    const int32_t width = rows_of(input(call, kWanted), "wanted");
    int32_t* ids = required<int32_t>(output(call, position), "the neighbours", count, width);
    return {width, device.scratch<T>(int64_t{count} * width), ids};
  }

  XGNN_INLINE Ranking<T> row(int64_t id, Rank<T> limit) const {
    return {distances + id * width, ids + id * width, width, limit};
  }
};

template <class T>
struct FillTable : Search<T> {
  Table<T> table;
  int32_t* counts;

  XGNN_INLINE void operator()(int64_t turn) const {
    const int32_t id = this->query_at(turn);
    Ranking<T> best = table.row(id, this->limit);
    this->walk(id, best);
    best.finish();
    counts[id] = best.found;
  }
};

// A list that is shorter than a row of the table is left there, and needs no second search.
template <class T>
struct Count : Search<T> {
  Table<T> table;
  int32_t most;
  int32_t* counts;

  XGNN_INLINE void operator()(int64_t turn) const {
    const int32_t id = this->query_at(turn);
    Tally<T> tally{table.row(id, this->limit), most, this->limit};
    if (most > 0) this->walk(id, tally);
    if (tally.found >= table.width || tally.found == most) tally.few.found = 0;
    tally.few.finish();
    counts[id] = tally.found;
  }
};

// Each query's list lies between its offsets.
struct Lists {
  const int32_t *rowptr, *table;
  int32_t width, length;
  int32_t* ids;

  XGNN_INLINE bool is_in_table(int64_t id) const { return width > 0 && table[id * width] >= 0; }

  // Copies a list from the table.
  XGNN_INLINE void operator()(int64_t id) const {
    if (!is_in_table(id)) return;
    const Span span = span_at(rowptr, id, length);
    for (int32_t i = 0; i < span.end - span.begin; ++i) {
      ids[span.begin + i] = i < width ? table[id * width + i] : -1;
    }
  }

  // Whether any list is missing from the table. The arrays must be in host memory.
  bool needs_search(int32_t count) const {
    for (int64_t id = 0; id < count; ++id) {
      if (rowptr[id] < rowptr[id + 1] && (width == 0 || table[id * width] < 0)) return true;
    }
    return false;
  }
};

template <class T>
struct FillLists : Search<T> {
  Lists lists;
  T* distances;

  XGNN_INLINE void operator()(int64_t turn) const {
    const int32_t id = this->query_at(turn);
    const Span span = span_at(lists.rowptr, id, lists.length);
    if (span.begin == span.end || lists.is_in_table(id)) return;
    Ranking<T> best{distances + span.begin, lists.ids + span.begin, span.end - span.begin,
                    this->limit};
    this->walk(id, best);
    best.finish();
  }
};

// Pads those positions of a run that lie past the last list.
struct PadLists {
  const int32_t* last_offset;
  int32_t length;
  int32_t* ids;

  XGNN_INLINE void operator()(int64_t run) const {
    const int64_t end = lesser<int64_t>((run + 1) * Device::kRun, length);
    for (int64_t i = greater<int64_t>(run * Device::kRun, *last_offset); i < end; ++i) ids[i] = -1;
  }
};

template <class Body>
void with_search(const Call& call, Device& device, Body body) {
  with_float(input(call, kPoints), "x",
             [&](auto type) { body(Search<decltype(type)>::of(call, device)); });
}

}  // namespace

void neighbors(const Call& call, Device::Context& context) {
  Device device(context);
  with_search(call, device, [&]<class T>(const Search<T>& search) {
    const int32_t count = search.queries.count;
    const auto table = Table<T>::of(call, device, 0, count);
    int32_t* counts = required<int32_t>(output(call, 1), "the counts", count);
    if (table.width == 0) {
      device.each(count, Count<T>{search, table, kNobody, counts}, search.cost());
    } else {
      device.each(count, FillTable<T>{search, table, counts}, search.cost(table.width));
    }
  });
}

void neighbor_rows(const Call& call, Device::Context& context) {
  Device device(context);
  with_search(call, device, [&]<class T>(const Search<T>& search) {
    const int32_t count = search.queries.count, most = choice(call, kMost, "most", kNobody);
    int32_t* rowptr = required<int32_t>(output(call, 0), "the offsets", count + 1);
    const auto table = Table<T>::of(call, device, 1, count);
    device.each(count, Count<T>{search, table, most, rowptr}, search.cost(table.width));
    counts_to_offsets(device, Tiles::of(device, rowptr, count));
  });
}

void neighbor_lists(const Call& call, Device::Context& context) {
  Device device(context);
  const Array& table = input(call, kShortLists);
  const int32_t count =
      rows_of(input(call, input(call, kQueries).rank < 0 ? kPoints : kQueries), "y");
  const int32_t width = features_of(table, "short_lists", 0).total;
  const int32_t length = rows_of(input(call, kWanted), "wanted");
  const Lists lists{required<int32_t>(input(call, kRowptr), "rowptr", count + 1),
                    required<int32_t>(table, "short_lists", count, width), width, length,
                    required<int32_t>(output(call, 0), "the output", length)};
  device.each(count, lists, 4 * width);
  device.each((length + Device::kRun - 1) / Device::kRun,
              PadLists{lists.rowptr + count, length, lists.ids}, Device::kRun);
  if (call.on_host && !lists.needs_search(count)) return;  // which saves building the tree
  with_search(call, device, [&]<class T>(const Search<T>& search) {
    const FillLists<T> fill{search, lists, device.scratch<T>(length)};
    device.each(count, fill, search.cost(length / (count + 1)));
  });
}

}  // namespace xgnn::XGNN_TARGET
