// The steps of a row program (rows.h) whose result is the plain sum of what `fetch` returns.
#pragma once

#include "rows.h"

namespace xgnn::XGNN_TARGET {

template <class Base>
struct Summing : Base {
  template <class Lanes>
  XGNN_INLINE Values<Lanes> start(const Lanes&) const {
    return {};
  }

  template <class Lanes>
  XGNN_INLINE void add(const Lanes&, Values<Lanes>& sum, const Values<Lanes>& term) const {
    sum = sum + term;
  }

  template <class Lanes>
  XGNN_INLINE void merge(const Lanes&, Values<Lanes>& sum, const Values<Lanes>& later) const {
    sum = sum + later;
  }
};

}  // namespace xgnn::XGNN_TARGET
