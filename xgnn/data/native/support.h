// Arrays to and from Python, checks of arguments, and a loop on several threads.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <future>
#include <memory>
#include <stdexcept>
#include <vector>

namespace nb = nanobind;

namespace xgnn {

// An optional array that Python left out has no data.
template <class T>
using Vector = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
template <class T>
using Result = nb::ndarray<nb::numpy, T>;

template <class T>
Result<T> owning(std::unique_ptr<T[]> data, size_t length) {
  const nb::capsule owner(data.get(), [](void* p) noexcept { delete[] static_cast<T*>(p); });
  return Result<T>(data.release(), {length}, owner);
}

template <class T>
Result<int64_t> copy_of(const std::vector<T>& values) {
  auto copy = std::make_unique_for_overwrite<int64_t[]>(values.size());
  std::copy(values.begin(), values.end(), copy.get());
  return owning(std::move(copy), values.size());
}

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

inline bool all_below(const Vector<int64_t>& values, int64_t bound) {
  return std::all_of(values.data(), values.data() + values.size(),
                     [=](int64_t value) { return 0 <= value && value < bound; });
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
  std::vector<std::future<void>> others;
  try {
    while (std::ssize(others) + 1 < std::min<int64_t>(threads, count / kRun / 4))
      others.push_back(std::async(std::launch::async, work));
  } catch (const std::system_error&) {  // no more threads can start; the others do the work
  }
  work();
  for (std::future<void>& other : others) other.get();
}

}  // namespace xgnn
