// Farthest point sampling. A team owns one graph. See xgnn/core/primitives/points.py.
#include <algorithm>

#include "matrix.h"
#include "team.h"

namespace xgnn::XGNN_TARGET {
namespace {

enum Input { kPoints, kRowptr, kPicks, kFirst };

template <class T>
struct Candidate {
  T distance;
  Integer<T> position;

  XGNN_INLINE bool is_farther(const Candidate& other) const {
    return distance > other.distance || (distance == other.distance && position < other.position);
  }
};

template <class T>
struct Sample {
  const T* points;
  const int32_t *rowptr, *picks, *first;
  int32_t count, axes, capacity;
  T* nearest;  // each point's squared distance to those taken, or -1 once it is taken itself
  int32_t* out;
  Stop stop;

  XGNN_INLINE int64_t start(int64_t graph) const {
    const Span own = span_at(rowptr, graph, count);
    return own.end - own.begin;
  }

  // A point always belongs to the same member, so only the pick passes between members.
  XGNN_INLINE void operator()(const auto& team, int64_t graph) const {
    const Span own = span_at(rowptr, graph, count), wanted = span_at(picks, graph, capacity);
    int64_t last = own.begin + lesser(greater(first[graph], 0), own.end - own.begin - 1);
    for (int32_t pick = wanted.begin; pick < wanted.end; ++pick) {
      if (pick % 8 == 7 && stop.requested()) return;
      if (team.rank == 0) out[pick] = last;
      Candidate<T> best{-2, own.begin};
      for (int32_t i = own.begin + team.rank; i < own.end; i += team.size) {
        const T before = pick == wanted.begin ? static_cast<T>(__builtin_inf()) : nearest[i];
        T distance = 0;
        for (int32_t axis = 0; axis < axes; ++axis) {
          const T gap = points[int64_t{i} * axes + axis] - points[last * axes + axis];
          distance += gap * gap;
        }
        nearest[i] = distance = i == last ? -1 : lesser(before, distance);
        if (distance > best.distance) best = {distance, i};
      }
      last = team.best(best, [](const auto& a, const auto& b) { return a.is_farther(b); }).position;
    }
  }
};

struct FillPadding {
  int32_t* out;
  XGNN_INLINE void operator()(int64_t i) const { out[i] = -1; }
};

}  // namespace

void farthest(const Call& call, Device::Context& context) {
  Device device(context);
  const Array& points = input(call, kPoints);
  with_float(points, "x", [&](auto type) {
    using T = decltype(type);
    const int32_t count = rows_of(points, "x"), axes = features_of(points, "x", 0).total;
    const int32_t graphs = rows_between(input(call, kRowptr), "rowptr");
    const int32_t capacity = rows_of(output(call, 0), "the output");
    const Sample<T> sample{required<T>(points, "x", count, axes),
                           required<int32_t>(input(call, kRowptr), "rowptr", graphs + 1),
                           required<int32_t>(input(call, kPicks), "picks", graphs + 1),
                           required<int32_t>(input(call, kFirst), "first", graphs),
                           count,
                           axes,
                           capacity,
                           device.scratch<T>(count),
                           required<int32_t>(output(call, 0), "the output", capacity),
                           device.stop()};
    device.each(capacity, FillPadding{sample.out});
    // Two points for each member, unless one graph could hold hundreds of times as many.
    const Job job{.count = graphs,
                  .work = int64_t{count} * (capacity / (graphs + 1)) * 2,
                  .members = count / std::clamp<int64_t>(2 * int64_t{graphs}, 1, 256),
                  .teams = std::min(graphs, 2048)};
    triage(device, job, sample);
  });
}

}  // namespace xgnn::XGNN_TARGET
