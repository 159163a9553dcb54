// Chooses the SIMD level at run time, and finds a kernel in it.
#include <atomic>

#include "../table.h"
#include "host.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace xgnn {

using CpuKernel = void(const Call&, Host&);

#define XGNN_DECLARE(kernel) CpuKernel kernel;
#define XGNN_FIND(kernel) \
  if (name == #kernel) return kernel;
#define XGNN_LEVEL(level)                                             \
  namespace level {                                                   \
  XGNN_KERNELS(XGNN_DECLARE)                                          \
  static CpuKernel* find(std::string_view name) {                     \
    XGNN_KERNELS(XGNN_FIND)                                           \
    reject("there is no kernel named %s", std::string(name).c_str()); \
  }                                                                   \
  }

#if defined(XGNN_ONE_LEVEL)
XGNN_LEVEL(generic)
#elif defined(__x86_64__)
#ifndef XGNN_WITHOUT_AVX512
XGNN_LEVEL(avx512)
#endif
XGNN_LEVEL(avx2)
XGNN_LEVEL(sse2)
#else
XGNN_LEVEL(neon)
#endif

namespace {

struct Level {
  const char* name;
  CpuKernel* (*find)(std::string_view);
};

// The features tested here are those that CMakeLists.txt turns on for each level.
const std::vector<Level>& levels() {
  static const std::vector<Level> found = [] {
    std::vector<Level> levels;
#if defined(XGNN_ONE_LEVEL)
    levels.push_back({"generic", generic::find});
#elif defined(__x86_64__)
    unsigned unused, features = 0;  // clang's __builtin_cpu_supports does not know F16C
    __get_cpuid(1, &unused, &unused, &features, &unused);
    const bool has_avx2 =
        __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && (features & bit_F16C);
#ifndef XGNN_WITHOUT_AVX512
    if (has_avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq")) {
      levels.push_back({"avx512", avx512::find});
    }
#endif
    if (has_avx2) levels.push_back({"avx2", avx2::find});
    levels.push_back({"sse2", sse2::find});
#else
    levels.push_back({"neon", neon::find});
#endif
    return levels;
  }();
  return found;
}

std::atomic<size_t> chosen = 0;

}  // namespace

std::vector<std::string> cpu_levels() {
  std::vector<std::string> names;
  for (const Level& level : levels()) names.push_back(level.name);
  return names;
}

std::string cpu_level() { return levels()[chosen].name; }

void set_cpu_level(std::string_view name) {
  std::string known;
  for (size_t i = 0; i < levels().size(); ++i) {
    if (name == levels()[i].name) return chosen.store(i);
    known += (i ? ", " : "") + std::string(levels()[i].name);
  }
  reject("this processor has no level '%s'; it runs %s", std::string(name).c_str(), known.c_str());
}

void run_on_cpu(std::string_view kernel, const Call& call, Threads& threads) {
  for (int i = 0; i < call.num_outputs; ++i) {
    prefer_huge_pages(call.outputs[i].data, bytes_of(call.outputs[i]), call.are_packed);
  }
  count_run("cpu", kernel);
  Host host(threads);
  Call readable = call;
  readable.on_host = true;
  levels()[chosen].find(kernel)(readable, host);
}

}  // namespace xgnn
