// Random choices of a row's edges, uniform or by weight. A *place* is an edge's position in its
// row.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <unordered_set>
#include <utility>
#include <vector>

namespace xgnn {

// SplitMix64 (Steele, Lea and Flood 2014).
class Random {
 public:
  Random(uint64_t seed, uint64_t stream) : state_(seed + stream * kStep) { state_ = next(); }

  int32_t below(int32_t bound) { return static_cast<unsigned __int128>(next()) * bound >> 64; }

  // Strictly between 0 and 1.
  double unit() { return ((next() >> 12) + 0.5) * 0x1p-52; }

  // A place below `bound`: by weight if `sums` has the running sums of positive weights.
  int32_t place(int32_t bound, const double* sums) {
    if (!sums) return below(bound);
    return std::upper_bound(sums, sums + bound - 1, unit() * sums[bound - 1]) - sums;
  }

 private:
  static constexpr uint64_t kStep = 0x9e3779b97f4a7c15;

  uint64_t next() {
    uint64_t z = state_ += kStep;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
  }

  uint64_t state_;
};

constexpr int64_t kFewPlaces = 64;  // up to this many are quicker to scan than to hash

// Distinct places, written to `out` as they come.
template <bool kHashed>
class Chosen {
 public:
  explicit Chosen(int64_t* out) : out_(out) {}

  int64_t size() const { return size_; }

  bool has(int32_t place) const {
    if constexpr (kHashed)
      return set_.contains(place);
    else
      return std::count(out_, out_ + size_, place);
  }

  void add(int32_t place) {
    if constexpr (kHashed) set_.insert(place);
    out_[size_++] = place;
  }

 private:
  int64_t *out_, size_ = 0;
  std::conditional_t<kHashed, std::unordered_set<int32_t>, bool> set_{};
};

// Floyd's algorithm, whose time does not depend on the degree.
template <class Places>
void choose_uniformly(Places chosen, int64_t count, int32_t degree, Random& random) {
  for (int32_t last = degree - count; last < degree; ++last) {
    const int32_t drawn = random.below(last + 1);
    chosen.add(chosen.has(drawn) ? last : drawn);
  }
}

// Draws without replacement, by weight: it draws from all places and drops the repeats. If a few
// heavy places keep repeating, a race of exponential clocks (Efraimidis and Spirakis 2006) finishes
// with the same distribution, in one pass over the row.
template <class Places>
void choose_by_weight(Places chosen, int64_t count, int32_t degree, const double* weights,
                      const double* sums, Random& random) {
  for (int64_t tries = count + degree / 2; tries && chosen.size() < count; --tries) {
    const int32_t drawn = random.place(degree, sums);
    if (!chosen.has(drawn)) chosen.add(drawn);
  }
  const int64_t missing = count - chosen.size();
  if (!missing) return;
  std::vector<std::pair<double, int32_t>> clocks;
  for (int32_t place = 0; place < degree; ++place) {
    if (chosen.has(place)) continue;
    clocks.emplace_back(std::log(-std::log(random.unit())) - std::log(weights[place]), place);
  }
  std::partial_sort(clocks.begin(), clocks.begin() + missing, clocks.end());
  for (int64_t i = 0; i < missing; ++i) chosen.add(clocks[i].second);
}

// `count` places below `degree`. Without `weights` and their `sums`, all choices are equally
// likely.
inline void choose(int64_t* out, int64_t count, int32_t degree, bool replace, const double* weights,
                   const double* sums, Random random) {
  auto distinct = [&](auto chosen) {
    if (weights)
      choose_by_weight(std::move(chosen), count, degree, weights, sums, random);
    else
      choose_uniformly(std::move(chosen), count, degree, random);
  };
  if (replace) {
    for (int64_t i = 0; i < count; ++i) out[i] = random.place(degree, sums);
  } else if (count == degree) {
    std::iota(out, out + count, 0);
  } else if (count <= kFewPlaces) {
    distinct(Chosen<false>(out));
  } else if (weights || degree > 16 * count) {
    distinct(Chosen<true>(out));
  } else {  // selection sampling
    for (int64_t place = 0, taken = 0; taken < count; ++place) {
      if (random.below(degree - place) < count - taken) out[taken++] = place;
    }
  }
}

}  // namespace xgnn
