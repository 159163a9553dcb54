// Every pair of atoms within a cutoff, with their periodic images. One thread owns an atom: first
// to count its neighbours, and then to list them. See xgnn/core/primitives/cell_list.py.
//
// Each list is sorted, so the result does not depend on the grid.
#include <algorithm>

#include "grid.h"
#include "matrix.h"
#include "offsets.h"
#include "ranking.h"

#ifndef XGNN_CUDA
#include "cpu/short_list.h"
#endif

namespace xgnn::XGNN_TARGET {
namespace {

enum Input { kPositions, kGraphs, kCells, kPbc, kRowptr };
enum Option { kCutoff, kPeriodic, kByDistance, kLoop };

constexpr int64_t kAtomCost = 8192;
constexpr int32_t kCrowd = 1024;  // an atom with at least this many neighbours is *crowded*

// A list of atoms is ordered by source and then by image, and its distances are in float64.
template <class T>
struct BySource {
  using Real = double;
  using Key = int32_t;
  static constexpr int kShifts = 3;

  XGNN_INLINE static Rank<Key> rank(const Grid<T, Real>& grid, int32_t, int32_t place,
                                    const Triple<int32_t>& image) {
    const Triple<int32_t> digits = image + Triple<int32_t>{1, 1, 1} * kLongestShift;
    return {grid.ids[place], digits.x << 20 | digits.y << 10 | digits.z};
  }
  // Only in a narrow cell can an atom be met in two images.
  XGNN_INLINE static bool may_tie(const Grid<T, Real>& grid, int32_t own) {
    const int32_t* bins = grid.structures.lattice(grid.graphs[own]).bins;
    return within(bins[0] - 1, 2) || within(bins[1] - 1, 2) || within(bins[2] - 1, 2);
  }
  XGNN_INLINE static int32_t source(Rank<Key> rank) { return rank.distance; }
  XGNN_INLINE static Triple<int32_t> image(Rank<Key> rank) {
    const Triple<int32_t> digits{rank.id >> 20, rank.id >> 10 & 1023, rank.id & 1023};
    return digits - Triple<int32_t>{1, 1, 1} * kLongestShift;
  }
};

// A list of points is ordered as in neighbors.cu, by distances that are rounded in the same way.
template <class T>
struct ByDistance {
  using Real = T;
  using Key = T;
  static constexpr int kShifts = 0;

  XGNN_INLINE static Rank<Key> rank(const Grid<T, Real>& grid, int32_t own, int32_t place,
                                    const Triple<int32_t>&) {
    const Triple<T> gap = grid.position(place) - grid.position(own);
    return {gap.dot(gap), grid.ids[place]};
  }
  XGNN_INLINE static bool may_tie(const Grid<T, Real>&, int32_t) { return true; }
  XGNN_INLINE static int32_t source(Rank<Key> rank) { return rank.id; }
};

// Counts each atom's neighbours. It gives up once the crowded atoms alone exceed the limit on
// edges.
template <class T, class Real>
struct Count {
  Grid<T, Real> grid;
  bool loop;
  int32_t *counts, *crowds;
  Stop stop;

  XGNN_INLINE void operator()(int64_t id) const {
    const bool is_hopeless = load_relaxed(crowds) > kMaxSize / kCrowd;
    int64_t count = is_hopeless ? kMaxSize + 1 : 0;
    if (!is_hopeless) {
      grid.walk(id, loop, [&](int32_t, uint32_t bits, const auto&) { count += count_bits(bits); });
    }
    counts[id] = count = lesser(count, kMaxSize + 1);
    if (count >= kCrowd && !is_hopeless) {
      add_relaxed(crowds, stop.requested() ? kMaxSize / kCrowd + 1 : count / kCrowd);
    }
  }
};

struct Clear {
  int32_t* word;
  XGNN_INLINE void operator()(int64_t) const { *word = 0; }
};

// Writes the report: the number of atoms with each fault, and then the number of edges.
struct Report {
  const int32_t *starts, *total;
  int32_t* report;

  XGNN_INLINE void operator()(int64_t i) const {
    report[i] = i < kFaults ? starts[i + 1] - starts[i] : *total;
  }
};

template <class Index>
struct Listed {
  Index* ends;  // [2, length]
  int32_t* shifts;
  const int32_t* rowptr;
  int32_t length, num_atoms, num_shifts;

  // Pads those edges of a run that lie past the last list.
  XGNN_INLINE void operator()(int64_t run) const {
    const int64_t end = lesser<int64_t>((run + 1) * Device::kRun, length);
    for (int64_t i = greater<int64_t>(run * Device::kRun, rowptr[num_atoms]); i < end; ++i) pad(i);
  }

  XGNN_INLINE void pad(int64_t edge) const {
    ends[edge] = ends[length + edge] = kPadding;
    for (int axis = 0; axis < num_shifts; ++axis) shifts[3 * edge + axis] = 0;
  }
};

template <class T, class Order, class Index>
struct Fill {
  using Key = typename Order::Key;

  Grid<T, typename Order::Real> grid;
  bool loop;
  Listed<Index> out;
  Key* keys;  // these two have room for every edge
  int32_t* ties;
  Stop stop;

  XGNN_INLINE void operator()(int64_t target) const {
    const Span span = span_at(out.rowptr, target, out.length);
    const int32_t size = span.end - span.begin;
    if (size == 0 || (size >= kCrowd && stop.requested())) return;
    const Triple<int32_t> wrap = grid.wraps[target];
    auto write = [&](int32_t i, Rank<Key> rank) {
      this->write(span.begin + i, rank, target, wrap);
    };
    const int32_t found = list(target, span, write);
    for (int32_t edge = span.begin + found; edge < span.end; ++edge) out.pad(edge);
  }

  // Calls write(i, rank) for each neighbour i of the atom that fits in `span`, and returns how many
  // did.
  XGNN_INLINE int32_t list(int32_t target, Span span, auto write) const {
    const int32_t size = span.end - span.begin, place = grid.places[target];
#ifndef XGNN_CUDA
    if (size <= ShortList<Key>::kLongest) {
      ShortList<Key> few;
      grid.walk(target, loop, [&](int32_t first, uint32_t bits, const Triple<int32_t>& image) {
        few.take_all(bits, [&](int i) { return Order::rank(grid, place, first + i, image); });
      });
      few.found = lesser(few.found, size);
      if (few.found) few.each(Order::may_tie(grid, place), write);
      return few.found;
    }
#endif
    Ranking<Key> all{keys + span.begin, ties + span.begin, size, {}};
    grid.walk(target, loop, [&](int32_t first, uint32_t bits, const Triple<int32_t>& image) {
      for (; bits && all.found < size; bits &= bits - 1) {
        all.take(Order::rank(grid, place, first + lowest_bit(bits), image));
      }
    });
    all.finish();
    for (int32_t i = 0; i < all.found; ++i) write(i, all.at(i));
    return all.found;
  }

  XGNN_INLINE void write(int64_t edge, Rank<Key> rank, int32_t target,
                         const Triple<int32_t>& wrap) const {
    const int32_t source = Order::source(rank);
    out.ends[edge] = source, out.ends[out.length + edge] = target;
    if constexpr (Order::kShifts > 0) {
      const Triple<int32_t> shift = Order::image(rank) + wrap - grid.wraps[source];
      int32_t* row = out.shifts + 3 * edge;
      row[0] = shift.x, row[1] = shift.y, row[2] = shift.z;
    }
  }
};

template <class T>
Structures<T> structures_of(const Call& call) {
  const Array& positions = input(call, kPositions);
  const int32_t count = rows_of(positions, "pos"), axes = features_of(positions, "pos", 0).total;
  const double cutoff = option(call, kCutoff);
  if (axes > 3) reject("pos has %d axes; a cell list takes at most 3", axes);
  if (!(cutoff >= 0)) reject("cutoff is %g; expected a distance", cutoff);
  const auto cells = PerStructure<T>::of(input(call, kCells), "cell", 2, 9);
  const auto pbc = PerStructure<int32_t>::of(input(call, kPbc), "pbc", 1, 3);
  if (cells.stride && pbc.stride && cells.rows != pbc.rows) {
    reject("cell is of %d structures, but pbc of %d", cells.rows, pbc.rows);
  }
  if (cells.values && (axes < 3 || option(call, kByDistance))) reject("points take no cell");
  // Below the least width, a squared distance in float32 would have lost its digits.
  return {required<T>(positions, "pos", count, axes),
          optional<int32_t>(input(call, kGraphs), "batch", count),
          count,
          axes,
          cells,
          pbc,
          choice(call, kPeriodic, "periodic", 8),
          std::max(cutoff * (1 + 1e-5), 1e-18)};
}

// Calls body(grid, order).
template <class Body>
void with_grid(const Call& call, Device& device, Body body) {
  with_float(input(call, kPositions), "pos", [&]<class T>(T) {
    const Structures<T> structures = structures_of<T>(call);
    const double cutoff = option(call, kCutoff);
    if (option(call, kByDistance)) {
      body(build_grid<T>(device, structures, cutoff), ByDistance<T>{});
    } else {
      body(build_grid<double>(device, structures, cutoff), BySource<T>{});
    }
  });
}

}  // namespace

void cell_rows(const Call& call, Device::Context& context) {
  Device device(context);
  const int32_t count = rows_of(input(call, kPositions), "pos");
  int32_t* rowptr = required<int32_t>(output(call, 0), "the offsets", count + 1);
  int32_t* report = required<int32_t>(output(call, 1), "the report", kFaults + 1);
  int32_t* crowds = device.scratch<int32_t>(1);
  device.each(1, Clear{crowds});
  with_grid(call, device, [&]<class T, class Real>(const Grid<T, Real>& grid, auto) {
    const bool loop = option(call, kLoop);
    device.each(count, Count<T, Real>{grid, loop, rowptr, crowds, device.stop()}, kAtomCost);
    counts_to_offsets(device, Tiles::of(device, rowptr, count));
    device.each(kFaults + 1, Report{grid.starts + (1 << grid.slot_bits), rowptr + count, report});
  });
}

void cell_lists(const Call& call, Device::Context& context) {
  Device device(context);
  const int32_t count = rows_of(input(call, kPositions), "pos");
  const int32_t length = rows_of(output(call, 1), "the shifts");
  with_grid(call, device, [&]<class T, class Real, class Order>(const Grid<T, Real>& grid, Order) {
    with_type<int32_t, int64_t>(output(call, 0), "edge_index", [&]<class Index>(Index) {
      const Listed<Index> out{
          required<Index>(output(call, 0), "edge_index", 2, length),
          required<int32_t>(output(call, 1), "the shifts", length, Order::kShifts),
          required<int32_t>(input(call, kRowptr), "rowptr", count + 1),
          length,
          count,
          Order::kShifts};
      const Fill<T, Order, Index> fill{grid,
                                       option(call, kLoop) != 0,
                                       out,
                                       device.scratch<typename Order::Key>(length),
                                       device.scratch<int32_t>(length),
                                       device.stop()};
      device.each(count, fill, kAtomCost + 128 * (length / (count + 1)));
      device.each((length + Device::kRun - 1) / Device::kRun, out, Device::kRun);
    });
  });
}

}  // namespace xgnn::XGNN_TARGET
