// Loaded ahead of libxgnn_kernels, this sends every CPU kernel call from the real bindings to the
// command in XGNN_QEMU. So only the kernels are emulated, and the tests run at their usual speed.
#include <spawn.h>
#include <sys/socket.h>

#include <algorithm>
#include <mutex>

#include "wire.h"

namespace xgnn {
namespace {

wire::Channel start_server() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) throw wire::Closed();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  const char* command[] = {"sh", "-c", "unset LD_PRELOAD; exec $XGNN_QEMU", nullptr};
  posix_spawnp(nullptr, "sh", &actions, nullptr, const_cast<char**>(command), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  return {ends[0]};
}

size_t stored_bytes(const Array& array) { return array.rank < 0 ? 0 : bytes_of(array); }

void put_arrays(const wire::Channel& server, const Array* arrays, int count, bool with_data) {
  server.put(count);
  for (const Array* array = arrays; array < arrays + count; ++array) {
    server.put(array->rank);
    server.put(array->dtype);
    server.put_list(array->shape, std::max(array->rank, 0));
    server.put(stored_bytes(*array));
    if (with_data) server.send(array->data, stored_bytes(*array));
  }
}

}  // namespace

std::vector<std::string> cpu_levels() { return {cpu_level()}; }
std::string cpu_level() { return "neon"; }

void run_on_cpu(std::string_view kernel, const Call& call, Threads& threads) {
  static std::mutex one_at_a_time;
  const std::lock_guard lock(one_at_a_time);
  static const wire::Channel server = start_server();

  server.put_list(kernel.data(), kernel.size());
  server.put(threads.count());
  server.put_list(call.options, call.num_options);
  put_arrays(server, call.inputs, call.num_inputs, true);
  put_arrays(server, call.outputs, call.num_outputs, false);

  const auto outcome = server.get<wire::Outcome>();
  if (outcome == wire::Outcome::kMalformed) {
    throw std::invalid_argument(server.get_list<std::string>());
  }
  if (outcome == wire::Outcome::kBadIndex) throw std::out_of_range(server.get_list<std::string>());
  for (int i = 0; i < call.num_outputs; ++i) {
    server.receive(call.outputs[i].data, stored_bytes(call.outputs[i]));
  }
  count_run("cpu", kernel);
}

void set_cpu_level(std::string_view name) {
  if (name != cpu_level()) {
    reject("this processor has no level '%s'; it runs neon", std::string(name).c_str());
  }
}

}  // namespace xgnn
