// How a kernel call travels between the tests' process and the server that qemu runs. Both
// processors are little-endian, with the same sizes of types.
//
//   request: the kernel's name, the threads, the options, the inputs with their data, the outputs
//   reply:   an Outcome, and then the outputs' data or the error's message
#pragma once

#include <unistd.h>

#include <stdexcept>

#include "call.h"

namespace xgnn::wire {

enum class Outcome { kDone, kMalformed, kBadIndex };

struct Closed : std::runtime_error {
  Closed() : runtime_error("the other end of the connection to qemu has closed") {}
};

struct Channel {
  int socket;

  void send(const void* data, size_t bytes) const {
    transfer(write, static_cast<const char*>(data), bytes);
  }
  void receive(void* data, size_t bytes) const { transfer(read, static_cast<char*>(data), bytes); }

  template <class T>
  void put(T value) const {
    send(&value, sizeof value);
  }
  template <class T>
  T get() const {
    T value;
    receive(&value, sizeof value);
    return value;
  }

  template <class T>
  void put_list(const T* values, size_t count) const {
    put(count);
    send(values, count * sizeof(T));
  }
  template <class List>
  List get_list() const {
    List values(get<size_t>(), {});
    receive(values.data(), values.size() * sizeof values[0]);
    return values;
  }

 private:
  template <class Move, class Byte>
  void transfer(Move move, Byte* data, size_t bytes) const {
    for (ssize_t moved; bytes; data += moved, bytes -= moved) {
      if ((moved = move(socket, data, bytes)) <= 0) throw Closed();
    }
  }
};

}  // namespace xgnn::wire
