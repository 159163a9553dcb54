// Draws neighbours on the CPU, with no framework loaded. See sampling.py.
//
// Each target has a random stream of its own, and nodes are numbered in the order of their edges,
// so no result depends on the number of threads.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <thread>
#include <vector>

namespace nb = nanobind;

namespace xgnn {
namespace {

template <class T>
using Vector = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
template <class T>
using Result = nb::ndarray<nb::numpy, T>;

template <class T>
Result<T> owning(std::unique_ptr<T[]> data, size_t length) {
  const nb::capsule owner(data.get(), [](void* p) noexcept { delete[] static_cast<T*>(p); });
  return Result<T>(data.release(), {length}, owner);
}

// SplitMix64 (Steele, Lea and Flood 2014).
class Random {
 public:
  Random(uint64_t seed, uint64_t stream) : state_(seed + stream * kStep) { state_ = next(); }

  int32_t below(int32_t bound) { return static_cast<unsigned __int128>(next()) * bound >> 64; }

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

// `count` places below `degree`, where every choice is equally likely.
void choose(int64_t* out, int64_t count, int32_t degree, bool replace, Random random) {
  if (replace) {
    for (int64_t i = 0; i < count; ++i) out[i] = random.below(degree);
  } else if (count == degree) {
    for (int64_t i = 0; i < count; ++i) out[i] = i;
  } else if (count <= 64) {  // Floyd's algorithm, whose time does not depend on the degree
    for (int64_t i = 0; i < count; ++i) {
      const int32_t last = degree - count + i, drawn = random.below(last + 1);
      out[i] = std::count(out, out + i, drawn) ? last : drawn;
    }
  } else {  // selection sampling
    for (int64_t place = 0, taken = 0; taken < count; ++place) {
      if (random.below(degree - place) < count - taken) out[taken++] = place;
    }
  }
}

template <class Body>
void in_parallel(int64_t count, int threads, Body body) {
  constexpr int64_t kRun = 256;
  std::atomic<int64_t> next = 0;
  auto work = [&] {
    for (int64_t begin; (begin = next.fetch_add(kRun)) < count;) {
      body(begin, std::min(begin + kRun, count));
    }
  };
  std::vector<std::thread> others;
  try {
    while (std::ssize(others) + 1 < std::min<int64_t>(threads, count / kRun / 4))
      others.emplace_back(work);
  } catch (const std::system_error&) {  // those that did start do it all
  }
  work();
  for (std::thread& thread : others) thread.join();
}

void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

// One type of edges by target, as in a Grouping. It is checked once, here.
struct Rows {
  Vector<int32_t> rowptr, col, perm;
  int64_t num_sources;

  Rows(Vector<int32_t> rowptr, Vector<int32_t> col, Vector<int32_t> perm, int64_t sources)
      : rowptr(rowptr), col(col), perm(perm), num_sources(sources) {
    const int32_t *first = rowptr.data(), *last = first + rowptr.size();
    require(rowptr.size() && *first >= 0 && std::is_sorted(first, last) &&
                static_cast<size_t>(last[-1]) <= col.size() && col.size() == perm.size(),
            "the offsets do not fit the edges");
    require(std::all_of(col.data() + *first, col.data() + last[-1],
                        [=](int32_t node) { return node >= 0 && node < sources; }),
            "a source is out of range");
  }

  int64_t num_targets() const { return rowptr.size() - 1; }

  Result<bool> contains(Vector<int64_t> sources, Vector<int64_t> targets) const {
    require(sources.size() == targets.size(), "the ends differ in number");
    auto found = std::make_unique<bool[]>(sources.size());
    for (size_t i = 0; i < sources.size(); ++i) {
      require(targets(i) >= 0 && targets(i) < num_targets(), "a target is out of range");
      const int32_t* end = col.data() + rowptr(targets(i) + 1);
      found[i] = std::find(col.data() + rowptr(targets(i)), end, sources(i)) != end;
    }
    return owning(std::move(found), sources.size());
  }
};

// The nodes of one type in a batch, in the order in which they were met.
class Numbering {
 public:
  explicit Numbering(size_t nodes) : places_(nodes, -1) {}

  size_t size() const { return nodes_.size(); }

  // A seed that repeats keeps each of its places, and edges leave from the first.
  void start(Vector<int64_t> seeds) {
    for (const int32_t node : nodes_) places_[node] = -1;
    nodes_.clear();
    for (size_t i = 0; i < seeds.size(); ++i) {
      require(seeds(i) >= 0 && seeds(i) < std::ssize(places_), "a seed is out of range");
      nodes_.push_back(seeds(i));
      if (places_[seeds(i)] < 0) places_[seeds(i)] = i;
    }
  }

  Result<int64_t> nodes() const {
    auto copy = std::make_unique_for_overwrite<int64_t[]>(size());
    std::copy(nodes_.begin(), nodes_.end(), copy.get());
    return owning(std::move(copy), size());
  }

  // Draws edges into the targets at the places [begin, end), and adds their sources to these nodes.
  // Returns, end to end, the sources' places, the targets' places and the edges' ids.
  Result<int64_t> expand(const Rows& rows, const Numbering& targets, int64_t begin, int64_t end,
                         int64_t fanout, bool replace, uint64_t seed, int threads) {
    require(rows.num_sources == std::ssize(places_) &&
                rows.num_targets() == std::ssize(targets.places_) && 0 <= begin && begin <= end &&
                end <= std::ssize(targets.nodes_),
            "the nodes do not fit the edges");
    std::unique_ptr<int64_t[]> out;
    std::vector<int64_t> starts(end - begin + 1);
    {
      const nb::gil_scoped_release release;
      const int32_t *frontier = targets.nodes_.data() + begin, *rowptr = rows.rowptr.data();
      replace &= fanout >= 0;
      for (int64_t i = 0; i < end - begin; ++i) {
        const int64_t degree = rowptr[frontier[i] + 1] - rowptr[frontier[i]];
        const bool all = fanout < 0 || degree == 0 || (degree < fanout && !replace);
        starts[i + 1] = starts[i] + (all ? degree : fanout);
        require(starts[i + 1] + size() <= INT32_MAX, "a batch would have over 2 billion edges");
      }
      const int64_t total = starts.back();
      out = std::make_unique_for_overwrite<int64_t[]>(3 * total);
      int64_t *source = out.get(), *target = source + total, *id = target + total;
      in_parallel(end - begin, threads, [&](int64_t first, int64_t last) {
        for (int64_t i = first; i < last; ++i) {
          const int32_t row = rowptr[frontier[i]], degree = rowptr[frontier[i] + 1] - row;
          choose(id + starts[i], starts[i + 1] - starts[i], degree, replace, Random(seed, i));
          for (int64_t e = starts[i]; e < starts[i + 1]; ++e) id[e] += row, target[e] = begin + i;
        }
        // Apart from the draws, so that many of these reads are in flight at once.
        for (int64_t e = starts[first]; e < starts[last]; ++e) {
          source[e] = rows.col.data()[id[e]], id[e] = rows.perm.data()[id[e]];
        }
      });
      number(source, total);
    }
    return owning(std::move(out), 3 * starts.back());
  }

 private:
  // Whether a node is new is as good as random, so there is no branch on it.
  void number(int64_t* sources, int64_t count) {
    int32_t known = size();
    nodes_.resize(known + count);
    for (int64_t e = 0; e < count; ++e) {
      __builtin_prefetch(&places_[sources[std::min(e + 16, count - 1)]]);
      int32_t& place = places_[sources[e]];
      const int32_t is_new = place < 0;
      nodes_[known] = sources[e];
      sources[e] = place += is_new * (known + 1);
      known += is_new;
    }
    nodes_.resize(known);
  }

  std::vector<int32_t> places_, nodes_;
};

}  // namespace
}  // namespace xgnn

NB_MODULE(_sampler, module) {
  using namespace xgnn;
  nb::class_<Rows>(module, "Rows")
      .def(nb::init<Vector<int32_t>, Vector<int32_t>, Vector<int32_t>, int64_t>())
      .def("contains", &Rows::contains);
  nb::class_<Numbering>(module, "Numbering")
      .def(nb::init<size_t>())
      .def("__len__", &Numbering::size)
      .def("start", &Numbering::start)
      .def("nodes", &Numbering::nodes)
      .def("expand", &Numbering::expand);
}
