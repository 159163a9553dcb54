// Counts the kernels that ran. It takes no lock, which a forked DataLoader worker could inherit.
#include <atomic>
#include <iterator>

#include "call.h"
#include "table.h"

namespace xgnn {
namespace {

#define XGNN_NAME(kernel) #kernel,
constexpr std::string_view kKernels[] = {XGNN_KERNELS(XGNN_NAME)};
constexpr std::string_view kTargets[] = {"cpu", "cuda"};
std::atomic<int64_t> counts[std::size(kTargets)][std::size(kKernels)];

template <class Visit>
void for_each_count(Visit visit) {
  for (size_t target = 0; target < std::size(kTargets); ++target) {
    for (size_t kernel = 0; kernel < std::size(kKernels); ++kernel) {
      visit(kTargets[target], kKernels[kernel], counts[target][kernel]);
    }
  }
}

}  // namespace

void count_run(std::string_view on, std::string_view name) {
  for_each_count([&](auto target, auto kernel, auto& count) {
    if (target == on && kernel == name) ++count;
  });
}

Runs runs() {
  Runs found;
  for_each_count([&](auto target, auto kernel, auto& count) {
    if (count) found[std::string(target)][std::string(kernel)] = count;
  });
  return found;
}

}  // namespace xgnn
