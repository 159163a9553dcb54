// The product of the operands that an edge touches: the message of `contract` and of `fold`.
#pragma once

#include "rows.h"

namespace xgnn::XGNN_TARGET {

// An absent operand is null and counts as 1. The edge's is in `weight` if it has one value for each
// head, and in `edge` if it has one for each feature.
template <class T>
struct Product {
  const T *near, *far, *edge, *weight;

  // Reads arrays given by source, edge and target, for a walk over rows of either end.
  static Product of(const Array& src, const Array& edge, const Array& dst, const Graph& graph,
                    const Features& features, bool per_head, bool by_source) {
    if (src.rank >= 0 && !graph.by_source.rowptr) reject("src needs by_source, which is missing");
    const T* sources = optional<T>(src, "src", graph.by_source.num_rows, features.total);
    const T* targets = optional<T>(dst, "dst", graph.by_target.num_rows, features.total);
    const T* edges =
        optional<T>(edge, "edge", graph.num_edges, per_head ? features.heads : features.total);
    return {by_source ? sources : targets, by_source ? targets : sources,
            per_head ? nullptr : edges, per_head ? edges : nullptr};
  }

  bool needs_id() const { return edge || weight; }

  template <class Lanes>
  XGNN_INLINE Values<Lanes> operator()(const Lanes& lanes, const Edge& at) const {
    Values<Lanes> product = far ? lanes.load(far, at.far) : splat<Values<Lanes>>(1);
    if (near) product = product * lanes.load(near, at.near);
    if (edge) product = product * lanes.load(edge, at.id);
    if (weight) product = product * lanes.spread(lanes.load_heads(weight, at.id));
    return product;
  }

  // Rows of `near` are left out: a walk over rows has them at hand.
  template <class Lanes>
  XGNN_INLINE void prefetch(const Lanes& lanes, const Edge& at) const {
    if (far) lanes.prefetch(far, at.far);
    if (edge) lanes.prefetch(edge, at.id);
    if (weight) lanes.prefetch_heads(weight, at.id);
  }
};

// The features of a message, and whether the edge's operand is per head. `edge_axes` is how many of
// the feature axes that operand has.
struct MessageShape {
  Features features;
  bool per_head;

  static MessageShape of(const Array& full, const char* name, int edge_axes, bool has_edge) {
    const Features split = features_of(full, name, has_edge ? edge_axes : 0);
    if (has_edge && split.width != 1) return {split, true};
    return {{1, split.total, split.total}, false};
  }
};

}  // namespace xgnn::XGNN_TARGET
