// The recent history of each byte of a region, from which races and unwritten reads are found.
#pragma once

#include <bit>
#include <span>
#include <vector>

#include "range.h"

namespace emulator {

// Who made an access and when. Time advances at each launch, block and barrier; 0 means never.
struct Stamp {
  uint64_t time : 53 = 0;
  uint64_t thread : 10 = 0;
  uint64_t atomic : 1 = 0;
};

// Precedes every launch, so an upload or a memset races with nothing.
inline constexpr Stamp kHostWrite{.time = 1};

struct Cell {
  Stamp write;
  // Two, so that a thread's own read does not hide another's from the write that follows it.
  Stamp reads[2];
};

// One cell per granule. The granule shrinks to the finest access seen, so neighbouring elements
// never share a cell, and an array that is only moved 16 bytes at a time costs one cell per load.
class Shadow {
 public:
  explicit Shadow(size_t bytes = 0)
      : shift_(std::countr_zero(bytes | 16)), cells_(bytes >> shift_) {}

  std::span<Cell> cells(size_t offset, size_t bytes) {
    const int shift = std::countr_zero(offset | bytes);
    if (shift < shift_) refine(shift);
    return {cells_.data() + (offset >> shift_), bytes >> shift_};
  }

  size_t granule() const { return size_t{1} << shift_; }

 private:
  __attribute__((noinline)) void refine(int shift) {
    std::vector<Cell> finer(cells_.size() << (shift_ - shift));
    for (size_t i = 0; i < finer.size(); ++i) finer[i] = cells_[i >> (shift_ - shift)];
    cells_ = std::move(finer);
    shift_ = shift;
  }

  int shift_;
  std::vector<Cell> cells_;
};

}  // namespace emulator
