// Splitting a node of the k-d tree moves its lesser slots into its first half.
#pragma once

#include <algorithm>
#include <cmath>

#include "select.h"
#include "tree.h"

namespace xgnn::XGNN_TARGET {

struct Less {
  XGNN_INLINE bool operator()(const auto& a, const auto& b) const { return a < b; }
};

struct Greater {
  XGNN_INLINE bool operator()(const auto& a, const auto& b) const { return b < a; }
};

// The axis along which a node's points spread most, judged by a sample of 32 slots.
template <class T>
XGNN_INLINE int32_t widest_axis(const auto& team, const Tree<T>& tree, int64_t begin,
                                int64_t size) {
  const auto warp = team.warp();
  const int64_t step = size / 32, end = tree.end(begin, size);
  int32_t best = 0;
  T widest = 0;
  for (int32_t axis = 0; axis < tree.points.axes; ++axis) {
    T low = kInfinity<T>, high = -kInfinity<T>;
    for (int64_t i = begin + warp.rank * step; i < end; i += warp.size * step) {
      const T value = tree.points.at(tree.slots[i].id)[axis];
      if (tree.slots[i].graph >= 0) low = lesser(low, value), high = greater(high, value);
    }
    const T width = warp.best(high, Greater{}) - warp.best(low, Less{});
    if (width > widest) widest = width, best = axis;
  }
  return best;
}

// Slot i, with its value along the axis.
template <class T>
XGNN_INLINE Slot<T> along(const Tree<T>& tree, int64_t i, int32_t axis) {
  const int32_t graph = tree.slots[i].graph, id = tree.slots[i].id;
  return {graph < 0 || tree.points.axes == 0 ? 0 : tree.points.at(id)[axis], graph, id};
}

template <class T>
XGNN_INLINE void split(const auto& team, const Tree<T>& tree, int64_t begin, int64_t size) {
  const int32_t end = tree.end(begin, size);
  if (begin + size / 2 >= end) return;
  const int32_t axis = widest_axis(team, tree, begin, size);
  for (int32_t i = begin + team.rank; i < end; i += team.size) {
    tree.slots[i].value = along(tree, i, axis).value;
  }
  select(team, tree.slots, tree.spare, begin, begin + size / 2, end);
}

template <class T>
struct SplitNode {
  Tree<T> tree;
  int64_t size;

  XGNN_INLINE void operator()(const auto& team, int64_t node) const {
    split(team, tree, node * size, size);
  }
};

// A larger node is shared among many teams, each with a tile of its slots. A sample gives two slots
// that very likely have the median between them (Floyd and Rivest 1975). The teams partition the
// node by those two, which leaves one team a narrow band to select from.
constexpr int64_t kLargestUnshared = 8192;
constexpr int64_t kSmallestTile = 2048;
constexpr int kTileMembers = 256;

template <class T>
struct Band {
  Slot<T> low, high;
  int32_t axis;
  int32_t begin, end;  // after the partition, the part of the node that holds the median
};

// How many slots lie below a band, and how many above it, in the halves of a word that sums both.
struct Tally {
  int64_t word;

  template <class T>
  static XGNN_INLINE Tally of(const Slot<T>& slot, const Slot<T>& low, const Slot<T>& high) {
    return {int64_t{slot < low} | int64_t{high < slot} << 32};
  }

  XGNN_INLINE int32_t below() const { return word & 0x7fffffff; }
  XGNN_INLINE int32_t above() const { return word >> 32; }
};

template <class T>
struct SharedLevel {
  Tree<T> tree;
  Band<T>* bands;  // [node]
  Tally* tallies;  // [tile]
  int64_t size, tile_size;
};

// In a sample of root^2 slots, the median's place has a standard deviation of root / 2.
template <class T>
struct ChooseBand : SharedLevel<T> {
  int32_t root;

  XGNN_INLINE void operator()(const auto& team, int64_t node) const {
    const Tree<T>& tree = this->tree;
    const int64_t size = this->size, begin = node * size, length = tree.end(begin, size) - begin;
    const int32_t axis = widest_axis(team, tree, begin, size), count = root * root;
    Slot<T>* sample = tree.spare + begin;
    const uint32_t step = length / count;
    for (int32_t i = team.rank; i < count; i += team.size) {
      // The jitter keeps the sample from meeting only one side of a regular lattice of points.
      const uint32_t jitter = uint64_t{i * 0x9e3779b9u} * step >> 32;
      sample[i] = along(tree, begin + i * length / count + jitter, axis);
    }
    const int32_t median = count * (size / 2) / length, margin = 3 * root / 2;
    const int32_t first = median - margin, last = lesser(median + margin, count);
    select(team, sample, sample + count, 0, first, count);
    select(team, sample, sample + count, first, last, count);
    Slot<T> low = sample[first], high = low;
    for (int32_t i = first + team.rank; i < last; i += team.size) {
      if (const Slot<T> slot = sample[i]; slot < low) {
        low = slot;
      } else if (high < slot) {
        high = slot;
      }
    }
    low = team.best(low, Less{}), high = team.best(high, Greater{});
    if (team.rank == 0) this->bands[node] = {low, high, axis, 0, 0};
  }
};

template <class T>
struct CountTile : SharedLevel<T> {
  XGNN_INLINE void operator()(const auto& team, int64_t tile) const {
    const Tree<T>& tree = this->tree;
    const int32_t begin = tile * this->tile_size, end = tree.end(begin, this->tile_size);
    const Band<T> band = this->bands[begin / this->size];
    int64_t own = 0;
    for (int32_t i = begin + team.rank; i < end; i += team.size) {
      const Slot<T> slot = along(tree, i, band.axis);
      tree.spare[i] = slot;
      own += Tally::of(slot, band.low, band.high).word;
    }
    const Tally tally{team.sum(own)};
    if (team.rank == 0) this->tallies[tile] = tally;
  }
};

template <class T>
struct PlaceTile : SharedLevel<T> {
  XGNN_INLINE void operator()(const auto& team, int64_t tile) const {
    const Tree<T>& tree = this->tree;
    const int64_t size = this->size, tile_size = this->tile_size, node = tile * tile_size / size;
    const int32_t begin = node * size, end = tree.end(begin, size);
    int64_t earlier = 0, all = 0;
    for (int64_t other = begin / tile_size + team.rank; other * tile_size < end;
         other += team.size) {
      all += this->tallies[other].word;
      earlier += other < tile ? this->tallies[other].word : 0;
    }
    earlier = team.sum(earlier);
    const Tally total{team.sum(all)};
    const int32_t band_begin = begin + total.below(), band_end = end - total.above();

    Band<T>& band = this->bands[node];
    const Slot<T> low = band.low, high = band.high;
    const int32_t stop = tree.end(tile * tile_size, tile_size);
    for (int32_t start = tile * tile_size; start < stop; start += kBatch * team.size) {
      const int32_t first = start + kBatch * team.rank;
      const auto batch = load_batch(tree.spare, first, stop);
      const auto sides =
          generate<kBatch>([&](int k) { return Tally::of(batch.part[k], low, high); });
      int64_t own = 0;
      each_in_batch([&](int k) { own += sides.part[k].word; });
      Tally lower{team.before(own, earlier)};
      each_in_batch([&](int k) {
        const Tally side = sides.part[k];
        const int32_t inside = band_begin + (first + k - begin - lower.below() - lower.above());
        const int32_t place = inside + side.below() * (begin + lower.below() - inside) +
                              side.above() * (band_end + lower.above() - inside);
        if (first + k < stop) tree.slots[place] = batch.part[k];
        lower.word += side.word;
      });
    }
    if (team.rank == 0 && stop == end) {
      const int32_t middle = begin + size / 2;
      band.begin = middle < band_begin ? begin : middle < band_end ? band_begin : band_end;
      band.end = middle < band_begin ? band_begin : middle < band_end ? band_end : end;
    }
  }
};

template <class T>
struct SplitBand : SharedLevel<T> {
  XGNN_INLINE void operator()(const auto& team, int64_t node) const {
    const Band<T>& band = this->bands[node];
    const int32_t middle = node * this->size + this->size / 2;
    select(team, this->tree.slots, this->tree.spare, band.begin, middle, band.end);
  }
};

// Splits the nodes of more than `smallest` slots.
template <class T>
void split_levels(Device& device, const Tree<T>& tree, int64_t smallest) {
  const int64_t count = tree.points.count, shared = count > kLargestUnshared ? count : 0;
  Band<T>* bands = device.scratch<Band<T>>(shared / kLargestUnshared);
  Tally* tallies = device.scratch<Tally>((shared + kSmallestTile - 1) / kSmallestTile);
  for (int64_t size = tree.root_size; size > smallest; size /= 2) {
    const int64_t nodes = (count + size / 2 - 1) / size;  // those with a second half
    if (size <= kLargestUnshared) {
      teams(device, {nodes, 128 * count, size / 4}, SplitNode<T>{tree, size});
      continue;
    }
    const SharedLevel<T> level{tree, bands, tallies, size, std::max(kSmallestTile, size / 1024)};
    const int64_t tiles = (std::min(count, nodes * size) - 1) / level.tile_size + 1;
    const int32_t root = std::cbrt(size);  // balances the sample against the band
    const Job each_node{nodes, 512 * count / root, root * root / 2};
    const Job each_tile{tiles, 32 * count, kTileMembers};
    teams<512>(device, each_node, ChooseBand<T>{level, root});  // more would spill registers
    teams<kTileMembers>(device, each_tile, CountTile<T>{level});
    teams<kTileMembers>(device, each_tile, PlaceTile<T>{level});
    teams(device, each_node, SplitBand<T>{level});
  }
}

}  // namespace xgnn::XGNN_TARGET
