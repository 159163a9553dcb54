// The atoms of all structures, sorted by bin, and the walk over the bins round one of them.
//
// Bins are hashed into about as many slots as there are atoms, so vacuum takes no time or memory.
// The bins of a row along the last axis get consecutive slots, and a walk reads them as one run.
#pragma once

#include <algorithm>
#include <bit>

#include "grouping.h"
#include "lattice.h"
#include "team.h"
#include "together.h"

namespace xgnn::XGNN_TARGET {

// An array that has one row for all structures, or one row for each.
template <class T>
struct PerStructure {
  const T* values;
  int32_t rows, stride;

  // `rank` is that of one structure's values, of which there are `width`.
  static PerStructure of(const Array& array, const char* name, int rank, int32_t width) {
    if (array.rank < 0) return {nullptr, 0, 0};
    if (array.rank == rank) return {required<T>(array, name, 3, width / 3), 0, 0};
    return {required<T>(array, name, rows_of(array, name), width), rows_of(array, name), width};
  }

  XGNN_INLINE const T* at(int64_t structure) const { return values + structure * stride; }
};

struct Atom {
  Vector3 position;      // moved into the cell
  Triple<int32_t> wrap;  // by this many of the cell's vectors
  Triple<int64_t> bin;
  int32_t graph, fault;
};

template <class T>
struct Structures {
  const T* positions;  // [count, axes]
  const int32_t* graphs;
  int32_t count, axes;
  PerStructure<T> cells;
  PerStructure<int32_t> pbc;
  int32_t periodic;  // a bit for each axis, if there is no `pbc`
  double width;      // of a bin: the cutoff, and a margin for rounding
  bool are_alike = cells.stride == 0 && pbc.stride == 0;
  int32_t num_lattices = are_alike ? 1 : cells.stride ? cells.rows : pbc.rows;
  Lattice* lattices = nullptr;

  XGNN_INLINE Lattice& lattice(int32_t graph) const { return lattices[are_alike ? 0 : graph]; }

  XGNN_INLINE void prepare(int32_t graph) const {
    Lattice& own = lattices[graph];
    own.periodic = cells.values && !pbc.values ? periodic : 0;
    for (int a = 0; a < 3; ++a) {
      own.cell[a] = {};
      if (!cells.values) continue;
      const T* row = cells.at(graph) + 3 * a;
      own.cell[a] = {row[0], row[1], row[2]};
      if (pbc.values && pbc.at(graph)[a]) own.periodic |= 1 << a;
    }
    own.prepare(width);
    for (int a = 0; a < 3 - axes; ++a) own.reach[a] = 0;  // the first axes are those left out
  }

  // floor(coordinate / width), exactly. Where that is too large, only equal coordinates are near.
  XGNN_INLINE int64_t open_bin(double coordinate) const {
    const double bin = floor(coordinate / width);
    if (!(fabs(bin) < 0x1p62)) return bit_cast<int64_t>(bin);
    return static_cast<int64_t>(bin) - (fma(bin, width, -coordinate) > 0);
  }

  // A padded atom has the graph -1.
  XGNN_INLINE Atom atom(int32_t id) const {
    Atom atom{{}, {}, {}, graphs ? graphs[id] : 0, kSound};
    if (atom.graph == kPadding) return atom;
    const T* values = positions + int64_t{id} * axes;
    const Triple<T> given{axes > 2 ? values[0] : 0, axes > 1 ? values[axes - 2] : 0,
                          axes > 0 ? values[axes - 1] : 0};
    const bool has_cell = atom.graph >= 0 && (are_alike || atom.graph < num_lattices);
    atom.fault = !has_cell                       ? kNoCell
                 : 4 * given.dot(given) * 0 != 0 ? kNotFinite
                                                 : lattice(atom.graph).fault;
    if (atom.fault != kSound) return atom;

    const Lattice& own = lattice(atom.graph);
    const Vector3 position = given.template as<double>();
    Vector3 wrap{};
    auto bin = [&](int a) -> int64_t {
      const double coordinate = position.dot(own.dual[a]), whole = floor(coordinate);
      if (!own.repeats(a)) return open_bin(coordinate);
      wrap = wrap + own.mix[a] * whole;
      return lesser<double>(own.bins[a] - 1, (coordinate - whole) * own.bins[a]);
    };
    atom.bin = {bin(0), bin(1), bin(2)};
    if (own.periodic && !(largest(absolute(wrap)) <= kFarthest &&
                          largest(absolute(position)) <= kFarthest * width)) {
      atom.fault = kFarAway;
      return atom;
    }
    atom.position = position - wrap.times(own.cell);
    atom.wrap = wrap.as<int32_t>();
    return atom;
  }
};

// Distances are computed in `Real`.
template <class T, class Real>
struct Grid {
  static constexpr int kBlock = 32;  // atoms that are tested before a visit

  Structures<T> structures;
  Real limit;  // of the squared distance
  int slot_bits;
  int32_t* places;  // each atom's position in `ids`; before the sort, its slot
  int32_t* starts;  // where each slot starts in `ids`; one more slot follows for each fault
  int32_t* ids;     // these and the next four are in the order of the slots
  Real *x, *y, *z;
  Integer<Real>* graphs;
  Triple<int32_t>* wraps;  // in the order of the atoms

  XGNN_INLINE int32_t num_slots() const { return 1 << slot_bits; }

  // A row starts in the first half of the table, and is folded into pieces that are as long.
  XGNN_INLINE int32_t along_row(int64_t bin) const { return bin & (num_slots() / 2 - 1); }

  // Each factor is an irrational fraction of half the table. Rows of bins that are at most two
  // apart then start at least 0.06 of that half apart, so a walk never meets a neighbour through
  // another row's slots.
  XGNN_INLINE int32_t slot(int32_t graph, const Triple<int64_t>& bin) const {
    const uint64_t row = static_cast<uint64_t>(graph) * 0x6a09e667f3bcc909 +
                         static_cast<uint64_t>(bin.y) * 0xc13fa9a902a6328f +
                         static_cast<uint64_t>(bin.x) * 0x91e10da5c79e7b1d;
    return (row >> (65 - slot_bits)) + along_row(bin.z);
  }

  XGNN_INLINE Triple<Real> position(int32_t place) const { return {x[place], y[place], z[place]}; }

  // A bit for each of `count` atoms from `first`, which is set if it is a neighbour.
  template <bool kIsImage>
  XGNN_INLINE uint32_t near(int64_t first, int32_t count, const Triple<Real>& own,
                            const Triple<Real>& offset, Integer<Real> graph) const {
    uint32_t bits = 0;
    for (int64_t i = 0; i < count; i += sizeof(Together<Real>) / sizeof(Real)) {
      // Swapping two atoms only changes the sign, so a pair is found both ways or not at all.
      Triple<Together<Real>> gap{together(x + first + i) - own.x, together(y + first + i) - own.y,
                                 together(z + first + i) - own.z};
      if (kIsImage) gap = {gap.x + offset.x, gap.y + offset.y, gap.z + offset.z};
      auto is_near = gap.dot(gap) < limit;
      if (structures.graphs) is_near &= together(graphs + first + i) == graph;
      bits |= bits_of(is_near) << i;
    }
    return bits & (~uint32_t{0} >> (kBlock - count));
  }

  struct Step {
    int64_t bin;
    int32_t image;
  };

  // Wraps a bin into the cell, and says which image of the cell it lay in. Only a cell of one bin
  // can be crossed more than once.
  XGNN_INLINE static Step step(int64_t bin, int32_t bins) {
    if (bins == 0) return {bin, 0};
    if (bins == 1) return {0, static_cast<int32_t>(bin)};
    const int32_t image = (bin >= bins) - (bin < 0);
    return {bin - image * bins, image};
  }

  // Calls visit(first, bits, image) with blocks of the neighbours of an atom.
  XGNN_INLINE void walk(int32_t id, bool finds_itself, auto visit) const {
    const Atom atom = structures.atom(id);
    if (atom.graph < 0 || atom.fault != kSound) return;
    const Lattice& lattice = structures.lattice(atom.graph);
    const Triple<int32_t> bins{lattice.bins[0], lattice.bins[1], lattice.bins[2]};
    const Triple<int64_t> reach{lattice.reach[0], lattice.reach[1], lattice.reach[2]};
    const Triple<int64_t> low = atom.bin - reach, high = atom.bin + reach;
    const Triple<Real> own = atom.position.as<Real>();
    const int32_t skipped = finds_itself ? -1 : places[id];
    for (int64_t bin = low.z, run; bin <= high.z; bin += run) {
      const Step c = step(bin, bins.z);
      run = lesser<int64_t>(high.z + 1 - bin, num_slots() / 2 - along_row(c.bin));
      if (bins.z) run = lesser(run, bins.z - c.bin);
      for (int64_t layer = low.x; layer <= high.x; ++layer) {
        const Step a = step(layer, bins.x);
        for (int64_t row = low.y; row <= high.y; ++row) {
          const Step b = step(row, bins.y);
          const int32_t* span = starts + slot(atom.graph, {a.bin, b.bin, c.bin});
          const int32_t begin = span[0], end = span[run];
          if (!(a.image | b.image | c.image)) {
            for (int32_t first = begin; first < end; first += kBlock) {
              const int32_t count = lesser(end - first, kBlock);
              uint32_t bits = near<false>(first, count, own, {}, atom.graph);
              if (within(skipped - first, kBlock)) bits &= ~(1u << (skipped - first));
              visit(first, bits, Triple<int32_t>{});
            }
          } else if (begin < end) {
            const Vector3 shift =
                Triple<int32_t>{a.image, b.image, c.image}.as<double>().times(lattice.mix);
            const Triple<Real> offset = shift.times(lattice.cell).template as<Real>();
            for (int32_t first = begin; first < end; first += kBlock) {
              const int32_t count = lesser(end - first, kBlock);
              visit(first, near<true>(first, count, own, offset, atom.graph), shift.as<int32_t>());
            }
          }
        }
      }
    }
  }
};

template <class T>
struct PrepareLattices {
  Structures<T> structures;
  XGNN_INLINE void operator()(int64_t graph) const { structures.prepare(graph); }
};

template <class T, class Real>
struct FindSlots : Grid<T, Real> {
  XGNN_INLINE void operator()(int64_t id) const {
    const Atom atom = this->structures.atom(id);
    this->places[id] = atom.graph == kPadding ? kPadding
                       : atom.fault != kSound ? this->num_slots() + atom.fault
                                              : this->slot(atom.graph, atom.bin);
  }
};

template <class T, class Real>
struct CopyAtoms : Grid<T, Real> {
  XGNN_INLINE void operator()(int64_t place) const {
    const int32_t id = this->ids[place];
    const Atom atom = this->structures.atom(id);
    this->x[place] = atom.position.x, this->y[place] = atom.position.y;
    this->z[place] = atom.position.z;
    this->graphs[place] = atom.graph, this->wraps[id] = atom.wrap, this->places[id] = place;
  }
};

template <class Real, class T>
Grid<T, Real> build_grid(Device& device, Structures<T> structures, double cutoff) {
  const int32_t count = structures.count;
  structures.lattices = device.scratch<Lattice>(structures.num_lattices);
  device.each(structures.num_lattices, PrepareLattices<T>{structures}, 2048);

  const int slot_bits = std::clamp<int>(std::bit_width(static_cast<uint32_t>(count)), 8, 30);
  const int32_t rows = (1 << slot_bits) + kFaults;
  const int64_t padded = int64_t{count} + Grid<T, Real>::kBlock;
  const Grid<T, Real> grid{structures,
                           static_cast<Real>(cutoff * cutoff),
                           slot_bits,
                           device.scratch<int32_t>(count),
                           device.scratch<int32_t>(rows + 1),
                           device.scratch<int32_t>(padded),
                           device.scratch<Real>(padded),
                           device.scratch<Real>(padded),
                           device.scratch<Real>(padded),
                           device.scratch<Integer<Real>>(padded),
                           device.scratch<Triple<int32_t>>(count)};
  device.each(count, FindSlots<T, Real>{grid}, 256);
  sort_by_key(device, grid.places, count, rows, grid.starts, grid.ids);
  device.each(count, CopyAtoms<T, Real>{grid}, 256);
  return grid;
}

}  // namespace xgnn::XGNN_TARGET
