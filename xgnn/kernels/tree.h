// A k-d tree over the points of all graphs, whose shape depends on their number alone.
//
// A node holds the slots [begin, begin + size), where size is a power of two, and its children hold
// the halves. Points are split by graph first, so a node that has only one graph's is split in
// space.
#pragma once

#include "team.h"

namespace xgnn::XGNN_TARGET {

constexpr int kLeaf = 16;
constexpr int32_t kNobody = 0x7fffffff;

template <class T>
constexpr T kInfinity = static_cast<T>(__builtin_inf());

template <class T>
struct Points {
  const T* values;        // [count, axes]
  const int32_t* graphs;  // null if there is one graph
  int32_t count, axes;

  static Points of(const Array& values, const Array& graphs, const char* name, int32_t axes) {
    const int32_t count = rows_of(values, name);
    return {required<T>(values, name, count, axes), optional<int32_t>(graphs, "batch", count),
            count, axes};
  }

  XGNN_INLINE const T* at(int64_t id) const { return values + id * axes; }

  // -1 for padding, and for a point that is not finite.
  XGNN_INLINE int32_t graph(int32_t id) const {
    T zero = 0;
    for (int32_t axis = 0; axis < axes; ++axis) zero += at(id)[axis] * 0;
    return zero != 0 ? -1 : graphs ? greater(graphs[id], -1) : 0;
  }
};

template <class T>
struct Slot {
  T value;  // along the axis that is being split
  int32_t graph, id;

  XGNN_INLINE bool operator<(const Slot& other) const {
    const bool nearer = (value < other.value) | ((value == other.value) & (id < other.id));
    return (graph < other.graph) | ((graph == other.graph) & nearer);
  }
};

// The ranges of the graphs and ids in a node, without padding.
struct Summary {
  int32_t first_graph, last_graph, first_id;

  XGNN_INLINE Summary with(const Summary& other) const {
    return {lesser(first_graph, other.first_graph), greater(last_graph, other.last_graph),
            lesser(first_id, other.first_id)};
  }
};

template <class T>
struct Tree {
  Points<T> points;
  Slot<T>*slots, *spare;
  T* leaves;  // [leaf, axis, kLeaf]
  T* boxes;   // [node, axis, 2]: the lowest and the highest value
  Summary* summaries;
  int64_t root_size;

  // Nodes are numbered by their middles.
  static XGNN_INLINE int64_t node(int64_t begin, int64_t size) {
    return (2 * begin + size) / kLeaf;
  }

  XGNN_INLINE T* box(int64_t node) const { return boxes + node * 2 * points.axes; }
  XGNN_INLINE T* leaf(int64_t begin) const { return leaves + begin * points.axes; }
};

template <class T>
struct FillSlots {
  Tree<T> tree;

  XGNN_INLINE void operator()(int64_t id) const {
    tree.slots[id] = {0, tree.points.graph(id), static_cast<int32_t>(id)};
  }
};

// Moves the lesser slots of a node into its first half, by quickselect.
template <class T>
struct SplitNode {
  Tree<T> tree;
  int64_t size;

  // Judged by a sample.
  XGNN_INLINE int32_t widest_axis(int32_t begin, int32_t end) const {
    int32_t best = 0;
    T widest = 0;
    for (int32_t axis = 0; axis < tree.points.axes; ++axis) {
      T low = kInfinity<T>, high = -kInfinity<T>;
      for (int64_t i = begin; i < end; i += size / 32) {
        const T value = tree.points.at(tree.slots[i].id)[axis];
        if (tree.slots[i].graph >= 0) low = lesser(low, value), high = greater(high, value);
      }
      if (high - low > widest) widest = high - low, best = axis;
    }
    return best;
  }

  XGNN_INLINE void operator()(const Team& team, int64_t index) const {
    int32_t begin = index * size, end = lesser<int64_t>(begin + size, tree.points.count);
    if (begin + size / 2 >= end) return;
    const int32_t middle = begin + size / 2, axis = widest_axis(begin, end);
    Slot<T>*slots = tree.slots, *spare = tree.spare;
    team.sync();
    for (int32_t i = begin + team.rank; i < end; i += Team::kSize) {
      slots[i].value = slots[i].graph < 0 ? 0 : tree.points.at(slots[i].id)[axis];
    }
    for (uint32_t seed = middle; begin < middle && middle < end;) {
      team.sync();
      seed = seed * 1664525 + 1013904223;
      const Slot<T> pivot = slots[begin + (uint64_t{seed} * (end - begin) >> 32)];
      int32_t below = 0;
      for (int32_t start = begin; start < end; start += Team::kSize) {
        const int32_t i = start + team.rank;
        const Slot<T> slot = i < end ? slots[i] : pivot;
        const int32_t is_less = slot < pivot, lower = team.before(is_less, below);
        // The others fill the range from its end.
        if (i < end) spare[is_less ? begin + lower : end - 1 - (i - begin - lower)] = slot;
      }
      team.sync();
      for (int32_t i = begin + team.rank; i < end; i += Team::kSize) slots[i] = spare[i];
      (begin + below <= middle ? begin : end) = begin + below;
    }
  }
};

// Describes a leaf from its points, or another node from its children.
template <class T>
struct BoundNode {
  Tree<T> tree;
  int64_t size;

  XGNN_INLINE void operator()(int64_t index) const {
    const int64_t begin = index * size, node = tree.node(begin, size);
    T* box = tree.box(node);
    if (size > kLeaf) {
      const int64_t half = size / 2, left = tree.node(begin, half);
      const int64_t right = begin + half < tree.points.count ? tree.node(begin + half, half) : left;
      tree.summaries[node] = tree.summaries[left].with(tree.summaries[right]);
      for (int64_t i = 0; i < 2 * int64_t{tree.points.axes}; i += 2) {
        box[i] = lesser(tree.box(left)[i], tree.box(right)[i]);
        box[i + 1] = greater(tree.box(left)[i + 1], tree.box(right)[i + 1]);
      }
      return;
    }
    Slot<T>* slots = tree.slots + begin;
    Summary summary{kNobody, -1, kNobody};
    for (int i = 0; i < kLeaf; ++i) {
      if (begin + i >= tree.points.count) slots[i] = {0, -1, -1};
      if (slots[i].graph >= 0)
        summary = summary.with({slots[i].graph, slots[i].graph, slots[i].id});
    }
    tree.summaries[node] = summary;
    for (int64_t axis = 0; axis < tree.points.axes; ++axis) {
      T low = kInfinity<T>, high = -kInfinity<T>;
      for (int i = 0; i < kLeaf; ++i) {
        const T value = slots[i].graph < 0 ? 0 : tree.points.at(slots[i].id)[axis];
        tree.leaf(begin)[axis * kLeaf + i] = value;
        if (slots[i].graph >= 0) low = lesser(low, value), high = greater(high, value);
      }
      box[2 * axis] = low, box[2 * axis + 1] = high;
    }
  }
};

// The scratch memory is counted in `Neighbors.scratch_bytes`.
template <class T>
Tree<T> build_tree(Device& device, const Points<T>& points) {
  const int64_t count = points.count, room = count / kLeaf * kLeaf + kLeaf;
  int64_t root_size = kLeaf;
  while (root_size < count) root_size *= 2;
  const int64_t nodes = 2 * root_size / kLeaf;
  const Tree<T> tree{points,
                     device.scratch<Slot<T>>(room),
                     device.scratch<Slot<T>>(room),
                     device.scratch<T>(room * points.axes),
                     device.scratch<T>(nodes * 2 * points.axes),
                     device.scratch<Summary>(nodes),
                     root_size};
  device.each(count, FillSlots<T>{tree});
  for (int64_t size = root_size; size > kLeaf; size /= 2) {
    teams(device, (count + size - 1) / size, 0, 128 * count, SplitNode<T>{tree, size});
  }
  for (int64_t size = kLeaf; size <= root_size; size *= 2) {
    device.each((count + size - 1) / size, BoundNode<T>{tree, size},
                (size == kLeaf ? 256 : 16) * int64_t{points.axes});
  }
  return tree;
}

}  // namespace xgnn::XGNN_TARGET
