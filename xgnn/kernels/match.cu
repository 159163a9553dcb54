// The greedy matching: that which takes the edges in order, heaviest first. See
// xgnn/primitives/match.py.
//
// An edge that is the best free one at both of its ends belongs to it, whenever it is found (Preis
// 1999). A few parallel rounds find nearly all, and one thread the rest, by following best edges.
#include "matrix.h"
#include "team.h"

namespace xgnn::XGNN_TARGET {
namespace {

constexpr int kRounds = 12;

// A different number for each node, so that ties do not form long chains. SALT in match.py.
XGNN_INLINE int32_t salt(int32_t node) { return node * 0x61c88647u & 0x7fffffff; }

struct Side {
  Matrix matrix;
  const int32_t* perm;
};

template <class T>
struct Matching {
  Side incoming, outgoing;
  const T* weight;
  int32_t* cluster;  // -1 for a node that is still free
  int32_t* choice;

  XGNN_INLINE void consider(const Side& side, int32_t node, int32_t& best, T& heaviest) const {
    const Span span = side.matrix.row(node);
    for (int32_t i = span.begin; i < span.end; ++i) {
      const int32_t other = side.matrix.column(i), id = side.perm ? side.perm[i] : i;
      if (!within(id, side.matrix.num_entries)) side.matrix.alarm.raise();
      if (other < 0 || other == node || cluster[other] >= 0) continue;
      const T value = weight && within(id, side.matrix.num_entries) ? weight[id] : 0;
      if (best < 0 || value > heaviest || (value == heaviest && salt(other) > salt(best))) {
        best = other, heaviest = value;
      }
    }
  }

  // The free neighbour with the best edge, or -1.
  XGNN_INLINE int32_t favourite(int32_t node) const {
    int32_t best = -1;
    T heaviest = 0;
    consider(incoming, node, best, heaviest);
    consider(outgoing, node, best, heaviest);
    return best;
  }

  // The edges along the path get better and better, so it cannot meet itself.
  XGNN_INLINE void follow(int32_t start) const {
    int32_t *path = choice, length = 1;
    path[0] = start;
    while (length > 0) {
      const int32_t node = path[length - 1], other = favourite(node);
      if (other < 0 || length == incoming.matrix.num_rows + 1) {  // the latter if it is corrupt
        cluster[node] = node;
        length = other < 0 ? length - 1 : 0;
      } else if (length > 1 && other == path[length - 2]) {
        cluster[node] = cluster[other] = lesser(node, other);
        length -= 2;
      } else {
        path[length++] = other;
      }
    }
  }
};

enum Step { kStart, kChoose, kPair };

template <class T>
struct Round : Matching<T> {
  Step step;

  XGNN_INLINE void operator()(int64_t node) const {
    if (step == kStart) this->cluster[node] = -1;
    if (step == kStart || this->cluster[node] >= 0) return;
    if (step == kChoose) {
      this->choice[node] = this->favourite(node);
    } else if (const int32_t other = this->choice[node]; other < 0) {
      this->cluster[node] = node;
    } else if (this->choice[other] == node) {
      this->cluster[node] = lesser<int32_t>(node, other);
    }
  }
};

template <class T>
struct Finish : Matching<T> {
  XGNN_INLINE void operator()(const Team& team, int64_t) const {
    const int32_t count = this->incoming.matrix.num_rows;
    for (int32_t start = 0; start < count; start += Team::kSize) {
      const int32_t end = lesser(start + Team::kSize, count);
      if (!team.any(start + team.rank < end && this->cluster[start + team.rank] < 0)) continue;
      team.sync();
      for (int32_t node = start; team.rank == 0 && node < end; ++node) {
        if (this->cluster[node] < 0) this->follow(node);
      }
      team.sync();
    }
  }
};

template <class T>
void run(const Call& call, Device& device) {
  const Graph graph = graph_of(call);
  const int32_t count = graph.by_target.num_rows;
  if (!graph.by_source.rowptr || graph.by_source.num_rows != count) {
    reject("a matching needs as many sources as targets");
  }
  auto side = [&](const Grouping& own) {
    return Side{{own.rowptr, own.col, count, count, graph.num_edges, device.alarm()}, own.perm};
  };
  const Matching<T> matching{side(graph.by_target), side(graph.by_source),
                             optional<T>(input(call, kGraphInputs), "weight", graph.num_edges),
                             required<int32_t>(output(call, 0), "the output", count),
                             device.scratch<int32_t>(count + 1)};
  device.each(count, Round<T>{matching, kStart});
  for (int round = 0; round < kRounds; ++round) {
    device.each(count, Round<T>{matching, kChoose},
                16 + (32 >> round) * (graph.num_edges / (count + 1ll)));
    device.each(count, Round<T>{matching, kPair});
  }
  teams(device, 1, 0, 0, Finish<T>{matching});
  if (device.alarmed()) reject_graph(graph);
}

}  // namespace

void match(const Call& call, Device::Context& context) {
  Device device(context);
  if (input(call, kGraphInputs).dtype == DType::kFloat64) return run<double>(call, device);
  run<float>(call, device);
}

}  // namespace xgnn::XGNN_TARGET
