// Rows of arrays whose type is known only at run time.
#pragma once

#include "code.h"
#include "tile.h"

namespace xgnn::XGNN_TARGET {

// Calls body(the data, as a pointer to its type).
template <class Body>
XGNN_INLINE void with_output(const Buffer& buffer, Body body) {
  switch (buffer.dtype) {
    case DType::kFloat32:
      return body(static_cast<float*>(buffer.data));
    case DType::kFloat64:
      return body(static_cast<double*>(buffer.data));
    case DType::kFloat16:
      return body(static_cast<Float16*>(buffer.data));
    default:
      return body(static_cast<BFloat16*>(buffer.data));
  }
}

template <class Body>
XGNN_INLINE void with_input(const Buffer& buffer, Body body) {
  if (buffer.dtype == DType::kUInt8) return body(static_cast<uint8_t*>(buffer.data));
  with_output(buffer, body);
}

template <class A, class Team>
XGNN_INLINE void load_rows(const Team& team, A* out, const Buffer& buffer, Gather rows, int count,
                           int width) {
  with_input(buffer, [&](const auto* data) { gather(team, out, data, rows, count, width); });
}

template <class A, class Lanes>
XGNN_ROUTINE void store_row(const Lanes& lanes, const Buffer& buffer, int64_t row, const A* values,
                            int width) {
  with_output(buffer, [&](auto* data) XGNN_INLINE_LAMBDA {
    lanes.template each<A>(width, [&](auto i, auto zero) XGNN_INLINE_LAMBDA {
      stash(data + row * width + i, get<decltype(zero)>(values + i));
    });
  });
}

template <class A, class Lanes>
XGNN_ROUTINE void fill_row(const Lanes& lanes, const Buffer& buffer, int64_t row, A value,
                           int width) {
  with_output(buffer, [&](auto* data) XGNN_INLINE_LAMBDA {
    lanes.template each<A>(width, [&](auto i, auto zero) XGNN_INLINE_LAMBDA {
      stash(data + row * width + i, broadcast<decltype(zero)>(value));
    });
  });
}

// Brings a product's matrix into the type and the layout that `multiply` reads.
template <class A>
struct PackMatrix {
  Buffer matrix;
  Packing<A> packing;
  A* out;

  XGNN_INLINE void operator()(int64_t run) const {
    with_input(matrix, [&](const auto* data) {
      packing.each(run, [&](int64_t to, int64_t from) { out[to] = fetch<A>(data + from); });
    });
  }
};

}  // namespace xgnn::XGNN_TARGET
