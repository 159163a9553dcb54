// The instructions that compute one register from others.
#pragma once

#include "code.h"
#include "tile.h"

namespace xgnn::XGNN_TARGET {

// A team's registers.
template <class A>
struct File {
  A* values;
  int32_t tile;

  XGNN_INLINE A* operator[](int32_t column) const { return values + column * tile; }

  XGNN_INLINE Operand<A> operand(int32_t column) const {
    return {(*this)[column < 0 ? ~column : column], column < 0};
  }
};

template <int kUnroll, class A, class Team, class Function, class... Operands>
XGNN_ROUTINE void map(const Team& team, A* out, int count, Function function,
                      Operands... operands) {
  const auto loop = [&](auto... known) XGNN_INLINE_LAMBDA {
    flat<A, kUnroll>(team, count,
                     [&](auto i) XGNN_INLINE_LAMBDA { put(out + i, function(known[i]...)); });
  };
  with_operands(loop, operands...);
}

template <class E>
XGNN_INLINE E sigmoid(E x) {
  const E one = broadcast<E>(1), small = math::decay(x);
  return (x < 0 ? small : one) / (one + small);
}

template <class E>
XGNN_INLINE E softplus(E x) {
  return (x > 0 ? x : E{}) + math::log1p_of_fraction(math::decay(x));
}

template <class A, class Team>
XGNN_INLINE void run_elementwise(const Team& team, const File<A>& file, const Instruction& step,
                                 int rows) {
  using E = Simd<A>;
  A* out = file[step.out];
  const int count = rows * step.width;
  const auto at = [&](int32_t column) { return file.operand(column); };
#define XGNN_CASE(op, unroll, parameters, result, ...) \
  case Op::op:                                         \
    return map<unroll>(                                \
        team, out, count, [] parameters XGNN_INLINE_LAMBDA -> E { return result; }, __VA_ARGS__)
#define XGNN_UNARY(op, result) XGNN_CASE(op, 1, (E a), result, at(step.a))
#define XGNN_BINARY(op, result) XGNN_CASE(op, 4, (E a, E b), result, at(step.a), at(step.b))
#define XGNN_CHOICE(op, condition)                                                              \
  XGNN_CASE(op, 4, (E a, E b, E c, E d), condition ? c : d, at(step.a), at(step.b), at(step.c), \
            at(step.d))
  switch (step.op) {
    XGNN_CASE(kNeg, 4, (E a), -a, at(step.a));
    XGNN_UNARY(kExp, math::exp(a));
    XGNN_UNARY(kExpm1, math::expm1(a));
    XGNN_UNARY(kLog, math::log(a));
    XGNN_UNARY(kLog1p, math::log1p(a));
    XGNN_UNARY(kSqrt, math::sqrt(a));
    XGNN_UNARY(kSin, math::sine<0>(a));
    XGNN_UNARY(kCos, math::sine<1>(a));
    XGNN_UNARY(kTanh, math::tanh(a));
    XGNN_UNARY(kSigmoid, sigmoid(a));
    XGNN_UNARY(kSoftplus, softplus(a));
    XGNN_UNARY(kErf, math::erf(a));
    XGNN_BINARY(kAdd, a + b);
    XGNN_BINARY(kSub, a - b);
    XGNN_BINARY(kMul, a * b);
    XGNN_BINARY(kDiv, a / b);
    XGNN_CASE(kPow, 1, (E a, E b), math::pow(a, b), at(step.a), at(step.b));
    XGNN_BINARY(kLess, a < b ? broadcast<E>(1) : E{});
    XGNN_BINARY(kLessEqual, a <= b ? broadcast<E>(1) : E{});
    XGNN_BINARY(kEqual, a == b ? broadcast<E>(1) : E{});
    XGNN_CASE(kWhere, 4, (E a, E b, E c), a != 0 ? b : c, at(step.a), at(step.b), at(step.c));
    XGNN_CHOICE(kWhereLess, a < b);
    XGNN_CHOICE(kWhereLessEqual, a <= b);
    XGNN_CHOICE(kWhereEqual, a == b);
    default:
      return;
  }
#undef XGNN_CHOICE
#undef XGNN_BINARY
#undef XGNN_UNARY
#undef XGNN_CASE
}

template <class A, class Team>
XGNN_ROUTINE void fill(const Team& team, A* out, int count, A value) {
  flat<A, 4>(team, count, [&](auto i) { put(out + i, broadcast<Simd<A>>(value)); });
}

template <class A, class Team>
XGNN_ROUTINE void spread(const Team& team, A* out, const A* x, int groups, int size) {
  each_row(team, groups, size, [&](auto group, auto lanes) XGNN_INLINE_LAMBDA {
    const A value = x[group];
    lanes.template each<A>(size, [&](auto i, auto zero) XGNN_INLINE_LAMBDA {
      put(out + group * size + i, broadcast<decltype(zero)>(value));
    });
  });
}

template <bool kAdds, class A, class Team>
XGNN_ROUTINE void move_columns(const Team& team, const File<A>& file, const Instruction step,
                               int rows) {
  A* const out = file[step.out] + step.d;
  const A* const x = file[step.a] + step.c;
  each_row(team, rows, step.e, [&](auto row, auto lanes) XGNN_INLINE_LAMBDA {
    A* to = out + row * step.width;
    const A* from = x + row * step.b;
    lanes.template each<A>(step.e, [&](auto i, auto zero) XGNN_INLINE_LAMBDA {
      using E = decltype(zero);
      put(to + i, kAdds ? get<E>(to + i) + get<E>(from + i) : get<E>(from + i));
    });
  });
}

template <class A, class Team>
XGNN_ROUTINE void add_rows(const Team& team, A* sums, const A* x, int rows, int width) {
  all_lanes(team).template each<A>(width, [&](auto i, auto sum) XGNN_INLINE_LAMBDA {
    using E = decltype(sum);
    for (int row = 0; row < rows; ++row) sum += get<E>(x + row * width + i);
    put(sums + i, get<E>(sums + i) + sum);
  });
}

struct Plus {
  template <class E>
  XGNN_INLINE E operator()(E a, E b) const {
    return a + b;
  }
};

struct LargerOrNan {
  template <class E>
  XGNN_INLINE E operator()(E a, E b) const {
    return ((b > a) | (b != b)) ? b : a;
  }
};

}  // namespace xgnn::XGNN_TARGET
