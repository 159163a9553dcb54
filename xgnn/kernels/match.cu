// The greedy matching, which takes the edges in order of weight, heaviest first, wherever both ends
// are still free. See xgnn/core/primitives/match.py.
//
// An edge that is the best free one at both of its ends belongs to the matching, no matter when it
// is found (Preis 1999). A few rounds over all nodes find nearly all such edges. Following paths of
// best edges finds the remaining ones.
//
// A node's *favourite* is the free neighbour with its best edge, and the node is then an *admirer*
// of that neighbour. Teams read what others are writing, yet the result does not depend on the
// schedule. Even on a stale view, the edge to a favourite is at least as good as the edge that the
// node gets in the end, since that edge always looks free to it. So two nodes that were ever each
// other's favourites are a pair.
#include <algorithm>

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

// The edge to `other`, or with -1 no edge.
template <class T>
struct Offer {
  T weight;
  Integer<T> other;

  XGNN_INLINE bool beats(const Offer& rival) const {
    return other >= 0 && (rival.other < 0 || weight > rival.weight ||
                          (weight == rival.weight && salt(other) > salt(rival.other)));
  }
};

template <class T>
struct Matching {
  Side incoming, outgoing;
  const T* weight;
  int32_t* partners;  // -1 for a node that is still free, and itself for one that stays single
  int32_t* links;     // each node's favourite in the rounds, and its admirer afterwards; or -1

  XGNN_INLINE int32_t partner(int32_t node) const { return load_relaxed(partners + node); }
  XGNN_INLINE bool is_free(int32_t node) const { return partner(node) < 0; }

  // Whether `other` is free, or is already paired with this very node.
  XGNN_INLINE bool is_open_to(int32_t other, int32_t node) const {
    const int32_t taken_by = partner(other);
    return taken_by < 0 || taken_by == node;
  }

  XGNN_INLINE void pair(int32_t node, int32_t other) const {
    store_relaxed(partners + node, other);
    store_relaxed(partners + other, node);
  }

  XGNN_INLINE int64_t degree(int32_t node) const {
    const Span in = incoming.matrix.row(node), out = outgoing.matrix.row(node);
    return int64_t{in.end - in.begin} + (out.end - out.begin);
  }

  XGNN_INLINE Offer<T> offer(const Side& side, int32_t position) const {
    const int32_t id = side.perm ? side.perm[position] : position;
    const bool is_valid = within(id, side.matrix.num_entries);
    if (!is_valid) side.matrix.alarm.raise();
    return {weight && is_valid ? weight[id] : 0, side.matrix.column(position)};
  }

  XGNN_INLINE bool may_choose(int32_t node, int32_t other) const {
    return other >= 0 && other != node && is_open_to(other, node);
  }

  XGNN_INLINE void consider(const auto& team, const Side& side, int32_t node,
                            Offer<T>& best) const {
    const Span span = side.matrix.row(node);
    for (int32_t i = span.begin + team.rank; i < span.end; i += team.size) {
      if (!may_choose(node, side.matrix.column(i))) continue;
      if (const Offer<T> next = offer(side, i); next.beats(best)) best = next;
    }
  }

  // The open neighbour with the best edge, or -1.
  XGNN_INLINE int32_t favourite(const auto& team, int32_t node) const {
    Offer<T> best{0, -1};
    consider(team, incoming, node, best);
    consider(team, outgoing, node, best);
    return team.best(best, [](const auto& a, const auto& b) { return a.beats(b); }).other;
  }
};

// A path may come back to a hub once for each of its edges, and must not read them all each time.
// So a hub keeps a tournament tree: a leaf holds the best open edge of a run of edges, and each
// inner node, a *match*, holds the better of its two children. When the winner's far end is taken,
// only the matches above that edge are replayed.
//
// Edges only ever close. So whichever team wrote a match, and however long ago, it holds an edge at
// least as good as every open one below it.
template <class T>
struct Tournament {
  static constexpr int kRun = 16, kFewestEdges = 4 * kRun;
  static constexpr int kEndsPerMatch = 4;  // a hub's share of the memory, which holds its matches

  const Matching<T>& matching;
  int32_t node;
  Span in, out;
  int32_t edges, leaves;  // 0 for a node that has no tournament
  int32_t* matches;       // edges by their places among the node's own, or -1; the final is at 1

  static XGNN_INLINE Tournament of(const Matching<T>& matching, int32_t* memory, int32_t node) {
    const Span in = matching.incoming.matrix.row(node), out = matching.outgoing.matrix.row(node);
    const int64_t degree = matching.degree(node), first = int64_t{in.begin} + out.begin;
    if (!memory || degree < kFewestEdges || degree > kMaxSize) return {matching, node};
    const int32_t edges = degree, leaves = (edges + kRun - 1) / kRun;
    return {matching, node, in, out, edges, leaves, memory + first / kEndsPerMatch};
  }

  XGNN_INLINE Offer<T> offer(int32_t place) const {
    if (!within(place, edges)) return {0, -1};
    const int32_t past_incoming = place - (in.end - in.begin);
    if (past_incoming < 0) return matching.offer(matching.incoming, in.begin + place);
    return matching.offer(matching.outgoing, out.begin + past_incoming);
  }

  XGNN_INLINE int32_t play(int32_t match) const {
    int32_t winner = -1;
    Offer<T> best{0, -1};
    const bool is_leaf = match >= leaves;
    for (int i = 0; i < (is_leaf ? kRun : 2); ++i) {
      const int32_t place =
          is_leaf ? (match - leaves) * kRun + i : load_relaxed(matches + 2 * match + i);
      const Offer<T> next = offer(place);
      if (next.beats(best) && (!is_leaf || matching.may_choose(node, next.other))) {
        winner = place, best = next;
      }
    }
    return winner;
  }

  XGNN_INLINE void play_all(const auto& team) const {
    for (int32_t end = 2 * leaves, begin; end > 1; end = begin) {
      begin = (end + 1) / 2;
      for (int32_t match = begin + team.rank; match < end; match += team.size) {
        matches[match] = play(match);
      }
      team.sync();
    }
  }

  // Like Matching::favourite, but by one thread. Only a corrupt graph can use up the replays.
  XGNN_INLINE int32_t favourite() const {
    for (int32_t replays = 0; replays <= edges; ++replays) {
      const int32_t place = load_relaxed(matches + 1), other = offer(place).other;
      if (other < 0 || matching.may_choose(node, other)) return other;
      for (int32_t match = leaves + place / kRun; match > 0; match /= 2) {
        store_relaxed(matches + match, play(match));
      }
    }
    return matching.favourite(Solo{}, node);
  }
};

template <class T>
struct WithTournaments : Matching<T> {
  int32_t* memory;  // null if there is no room for them

  XGNN_INLINE Tournament<T> tournament(int32_t node) const {
    return Tournament<T>::of(*this, memory, node);
  }
};

template <class T>
struct PlayTournaments : WithTournaments<T> {
  XGNN_INLINE int64_t start(int64_t node) const {
    return this->is_free(node) ? this->tournament(node).leaves : 0;
  }

  XGNN_INLINE void operator()(const auto& team, int64_t node) const {
    this->tournament(node).play_all(team);
  }
};

// A node keeps its favourite for as long as that is open, and pairs with it if they agree.
template <class T>
struct Round : Matching<T> {
  XGNN_INLINE void propose(int32_t node, int32_t other) const {
    if (other < 0) return this->pair(node, node);
    store_relaxed(this->links + node, other);
    if (load_relaxed(this->links + other) == node) this->pair(node, other);
  }

  XGNN_INLINE int64_t start(int64_t node) const {
    if (!this->is_free(node)) return 0;
    int32_t other = load_relaxed(this->links + node);
    if (other < 0 || !this->is_open_to(other, node)) {
      if (const int64_t edges = this->degree(node); edges > kSmallItem) return edges;
      other = this->favourite(Solo{}, node);
    }
    propose(node, other);
    return 0;
  }

  XGNN_INLINE void operator()(const auto& team, int64_t node) const {
    const int32_t other = this->favourite(team, node);
    if (team.rank == 0) propose(node, other);
  }
};

// Follows favourites from a free node until two are mutual, pairs those, and steps back. A path may
// meet another team's, and then either team's way back is as good.
template <class T>
struct Follow : WithTournaments<T> {
  // A path may lead to a hub, so every one gets a whole block.
  XGNN_INLINE int64_t start(int64_t node) const { return this->is_free(node) ? kLargestTeam : 0; }

  XGNN_INLINE int32_t admirer(int32_t node) const { return load_relaxed(this->links + node); }

  // From a node whose favourite is `other`. Returns the next, or -1 once the origin is settled.
  XGNN_INLINE int32_t step(int32_t origin, int32_t node, int32_t other) const {
    if (other >= 0 && other != admirer(node) && this->partner(other) != node) {
      store_relaxed(this->links + other, node);
      return other;
    }
    const int32_t partner = other < 0 ? node : other, back = admirer(partner);
    this->pair(node, partner);
    if (!this->is_free(origin)) return -1;
    return back >= 0 && this->is_free(back) ? back : origin;
  }

  XGNN_INLINE void operator()(const auto& team, int64_t origin) const {
    int32_t node = team.agreed(this->is_free(origin) ? origin : -1);
    for (int32_t previous = origin, length = 0; node >= 0;) {
      const Tournament<T> own = this->tournament(node);
      const int32_t other = !own.edges  ? this->favourite(team, node)
                            : team.rank ? -1
                                        : own.favourite();
      team.sync();
      if (team.rank == 0) {
        // While its nodes stay free, a path's edges get better. Only a corrupt graph has a circle.
        length = this->is_free(previous) ? length + 1 : 0;
        previous = node;
        node = step(origin, node, length > this->incoming.matrix.num_rows ? -1 : other);
      }
      node = team.agreed(node);
      team.sync();
    }
  }
};

struct Forget {
  int32_t *links, *partners;  // the latter may be null

  XGNN_INLINE void operator()(int64_t node) const {
    links[node] = -1;
    if (partners) partners[node] = -1;
  }
};

struct NamePair {
  int32_t* partners;

  XGNN_INLINE void operator()(int64_t node) const {
    partners[node] = lesser<int32_t>(node, partners[node]);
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
                             device.scratch<int32_t>(count)};
  // A thread for each node, or for eight ends of edges. A larger graph can have larger hubs.
  const int64_t ends = 2 * int64_t{graph.num_edges}, threads = std::max<int64_t>(count, ends / 8);
  const int size = team_size(ends / 2048);
  device.each(count, Forget{matching.links, matching.partners}, 2);
  for (int round = 0; round < kRounds; ++round) {
    const int64_t work = 16 * int64_t{count} + (16 >> round) * ends;
    triage(device, {count, work, size, threads / size + 1}, Round<T>{matching});
  }
  device.each(count, Forget{matching.links, nullptr}, 2);
  // An export from before there were tournaments has no scratch for them.
  const int64_t matches = ends / Tournament<T>::kEndsPerMatch;
  const WithTournaments<T> hubs{
      matching, device.has_room(4 * matches) ? device.scratch<int32_t>(matches) : nullptr};
  triage<kLargestTeam / 4>(device, {count, 4 * int64_t{count}, size / 4, threads / size + 1},
                           PlayTournaments<T>{hubs});
  // Paths that meet repeat each other's work, so no more run than a card holds at once.
  const Job paths{count, 16 * int64_t{count}, size / 4, std::min<int64_t>(threads / 16 + 1, 1024)};
  triage<kLargestTeam / 4>(device, paths, Follow<T>{hubs});
  device.each(count, NamePair{matching.partners}, 2);
  if (device.alarmed()) reject_graph(graph);
}

}  // namespace

void match(const Call& call, Device::Context& context) {
  Device device(context);
  if (input(call, kGraphInputs).dtype == DType::kFloat64) return run<double>(call, device);
  run<float>(call, device);
}

}  // namespace xgnn::XGNN_TARGET
