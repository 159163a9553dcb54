// Runs the kernel calls that arrive on its standard input, on the aarch64 build of the library.
#include <atomic>
#include <thread>

#include "wire.h"

namespace xgnn {
namespace {

// As in XLA's threads. The kernels must keep subnormal numbers all the same.
void flush_subnormals() { asm volatile("msr fpcr, %0" : : "r"(uint64_t{1} << 24)); }

class FreshThreads final : public Threads {
 public:
  explicit FreshThreads(int count) : count_(count) {}
  int count() const override { return count_; }

  void run(int64_t tasks, Task task, void* context) override {
    std::atomic<int64_t> next = 0;
    std::vector<std::jthread> threads;
    for (int i = 0; i < count_; ++i) {
      threads.emplace_back([&] {
        flush_subnormals();
        for (int64_t index; (index = next++) < tasks;) task(context, index);
      });
    }
  }

 private:
  int count_;
};

struct Arrays {
  std::vector<Array> views;
  std::vector<std::vector<int64_t>> shapes;
  std::vector<std::vector<char>> data;

  Arrays(const wire::Channel& client, bool with_data) : views(client.get<int>()) {
    for (Array& view : views) {
      view.rank = client.get<int>();
      view.dtype = client.get<DType>();
      view.shape = shapes.emplace_back(client.get_list<std::vector<int64_t>>()).data();
      auto& bytes = data.emplace_back(client.get<size_t>(), '\xff');  // NaN, if left unwritten
      if (with_data) client.receive(bytes.data(), bytes.size());
      view.data = bytes.data();
    }
  }
  int count() const { return views.size(); }
};

void serve(const wire::Channel& client) {
  const auto kernel = client.get_list<std::string>();
  FreshThreads threads(client.get<int>());
  const auto options = client.get_list<std::vector<double>>();
  const Arrays inputs(client, true), outputs(client, false);
  const auto fail = [&](wire::Outcome outcome, std::string_view message) {
    client.put(outcome);
    client.put_list(message.data(), message.size());
  };
  try {
    run_on_cpu(kernel,
               {inputs.views.data(), inputs.count(), outputs.views.data(), outputs.count(),
                options.data(), static_cast<int>(options.size())},
               threads);
  } catch (const std::invalid_argument& error) {
    return fail(wire::Outcome::kMalformed, error.what());
  } catch (const std::out_of_range& error) {
    return fail(wire::Outcome::kBadIndex, error.what());
  }
  client.put(wire::Outcome::kDone);
  for (const auto& bytes : outputs.data) client.send(bytes.data(), bytes.size());
}

}  // namespace
}  // namespace xgnn

int main() {
  if (xgnn::cpu_level() != "neon") return 1;
  xgnn::flush_subnormals();
  try {
    while (true) xgnn::serve({STDIN_FILENO});
  } catch (const xgnn::wire::Closed&) {
    return 0;
  }
}
