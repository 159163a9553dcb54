// The product of the operands that an edge touches: the message of `contract` and of `fold`.
#pragma once

#include "rows.h"

namespace xgnn::XGNN_TARGET {

// A *form* is the set of operands that a call has. Each common form is compiled separately, so that
// its loop tests nothing for each edge. kAnyForm serves all other sets.
enum Form { kNearRow = 1, kFarRow = 2, kEdgeRow = 4, kWeight = 8, kNorm = 16, kAnyForm = 32 };

template <int kForm>
constexpr Reads reads_in(int parts) {
  return kForm == kAnyForm ? Reads::kIfThere : kForm & parts ? Reads::kAlways : Reads::kNever;
}

template <int kForm, int kPart>
XGNN_INLINE bool has(const void* operand) {
  return reads<reads_in<kForm>(kPart)>(operand);
}

// Calls body with the one of kForms that equals `form`, or else with kAnyForm. Types that are rare
// in training get only that, which keeps the build short.
template <class T, int... kForms, class Body>
void with_form(int form, Body body) {
  if constexpr (std::is_same_v<Wide<T>, float>) {
    if (((form == kForms && (body(std::integral_constant<int, kForms>{}), true)) || ...)) return;
  }
  body(std::integral_constant<int, kAnyForm>{});
}

// Declares the traits that follow from a program's form.
template <class Base, int kForm>
struct InForm : Base {
  static constexpr Reads kFar = reads_in<kForm>(kFarRow);
  static constexpr Reads kId =
      reads_in<kForm>(kEdgeRow | kWeight) == Reads::kNever ? Reads::kNever : Reads::kIfThere;
  static constexpr bool kHeads = kForm & (kWeight | kAnyForm);
  static constexpr int kBatch = kForm == kAnyForm ? 1 : 4;
};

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

  int form() const {
    return (near ? kNearRow : 0) | (far ? kFarRow : 0) | (edge ? kEdgeRow : 0) |
           (weight ? kWeight : 0);
  }

  bool needs_id() const { return edge || weight; }

  template <int kForm = kAnyForm, class Lanes>
  XGNN_INLINE Values<Lanes> at(const Lanes& lanes, const Edge& at) const {
    Values<Lanes> product = splat<Values<Lanes>>(1);
    if (has<kForm, kFarRow>(far)) product = lanes.load(far, at.far);
    if (has<kForm, kNearRow>(near)) product = product * lanes.load(near, at.near);
    if (has<kForm, kEdgeRow>(edge)) product = product * lanes.load(edge, at.id);
    if (has<kForm, kWeight>(weight)) {
      product = product * lanes.spread(lanes.load_heads(weight, at.id));
    }
    return product;
  }

  // Rows of `near` are left out: a walk over rows has them at hand.
  template <int kForm = kAnyForm, class Lanes>
  XGNN_INLINE void prefetch(const Lanes& lanes, const Edge& at) const {
    if (has<kForm, kFarRow>(far)) lanes.prefetch(far, at.far);
    if (has<kForm, kEdgeRow>(edge)) lanes.prefetch(edge, at.id);
    if (has<kForm, kWeight>(weight)) lanes.prefetch_heads(weight, at.id);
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
