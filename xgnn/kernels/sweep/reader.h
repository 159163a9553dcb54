// Reads a sweep's program from the call's options. A program that passes these checks cannot read
// or write out of bounds.
#pragma once

#include <algorithm>

#include "code.h"
#include "tile.h"

namespace xgnn::XGNN_TARGET {

class Reader {
 public:
  // The options start with these, and go on with kWords for each instruction.
  enum { kIsDouble, kBySource, kColumns, kPrepared, kInstructions, kHeader };
  static constexpr int kWords = sizeof(Instruction) / 4;
  static constexpr int kMostColumns = 1 << 26, kMostValues = 1 << 30;

  std::vector<Instruction> code, sinks;
  std::vector<Buffer> buffers;
  Walk walk{};
  int32_t columns, num_prepared;
  int64_t row_values = 0, total_values = 0;
  int64_t work = 0;  // for one edge, in the units of Host::tasks_for

  // `vector` is how many values the target computes at once.
  Reader(const Call& call, const Graph& graph, int vector)
      : call_(call), graph_(graph), vector_(vector), written_(call.num_outputs) {
    walk.by_source = choice(call, kBySource, "by_source", 2);
    columns = choice(call, kColumns, "the number of columns", kMostColumns);
    const int room = std::max(call.num_options - kHeader, 0) / kWords;
    const int count = choice(call, kInstructions, "the number of instructions", room + 1);
    num_prepared = choice(call, kPrepared, "the number of prepared instructions", count + 1);
    int64_t filled = 0;
    for (at_ = 0; at_ < count; ++at_) {
      Instruction step = words();
      need(step.width >= 0 && step.width < kMostColumns, "has a bad width");
      if (step.op >= Op::kToEdges) {
        read_sink(step);
        sinks.push_back(step);
      } else {
        read_step(step);
        filled += step.width;
      }
      work += step.width + 1;
      code.push_back(step);
    }
    if (columns > filled) reject("the program has more columns than its instructions fill");
    if (std::count(written_.begin(), written_.end(), 0)) reject("an output has no sink");
  }

 private:
  void need(bool holds, const char* problem) const {
    if (!holds) reject("instruction %d of the program %s", at_, problem);
  }

  Instruction words() const {
    int32_t words[kWords];
    for (int i = 0; i < kWords; ++i) {
      const double value = option(call_, kHeader + at_ * kWords + i);
      need(value >= INT32_MIN && value <= INT32_MAX && value == static_cast<int32_t>(value),
           "holds something other than 32-bit integers");
      words[i] = static_cast<int32_t>(value);
    }
    need(words[0] >= 0 && words[0] < static_cast<int>(Op::kCount), "is unknown to this version");
    Instruction step;
    memcpy(&step, words, sizeof step);
    return step;
  }

  void check_span(int64_t first, int64_t length, int64_t bound) const {
    need(first >= 0 && length >= 0 && first + length <= bound, "reaches outside its columns");
  }

  void check_register(int32_t column, int32_t width) const { check_span(column, width, columns); }

  void check_varies() const { need(at_ >= num_prepared, "depends on the edge, but is prepared"); }

  int32_t add_buffer(const Array& array, const std::string& name, int64_t rows, int64_t width,
                     bool may_be_flags) {
    require(array, name.c_str());
    if (array.dtype > DType::kFloat64 && !(may_be_flags && array.dtype == DType::kUInt8)) {
      reject("%s has dtype %s, which this kernel does not take", name.c_str(),
             name_of(array.dtype));
    }
    if (array.rank != 2)
      reject("the shape of %s has %d axes; expected 2", name.c_str(), array.rank);
    buffers.push_back({data_of(array, name.c_str(), array.dtype, rows, width), array.dtype});
    return buffers.size() - 1;
  }

  int32_t add_input(int32_t number, int64_t rows, int64_t width) {
    need(number >= 0 && number < call_.num_inputs - kGraphInputs, "reads an array that is missing");
    return add_buffer(input(call_, kGraphInputs + number), "array " + std::to_string(number), rows,
                      width, true);
  }

  int32_t add_outputs(int32_t first, int count, int64_t rows, int64_t width) {
    need(first >= 0 && first <= call_.num_outputs - count, "writes an output that is missing");
    for (int i = first; i < first + count; ++i) {
      need(!written_[i]++, "writes an output again");
      add_buffer(output(call_, i), "output " + std::to_string(i), rows, width, false);
    }
    return buffers.size() - count;
  }

  int32_t rows_at(bool source) const {
    if (source && !graph_.by_source.rowptr) reject("by_source is missing");
    return (source ? graph_.by_source : graph_.by_target).num_rows;
  }

  void read_step(Instruction& step) {
    const Op op = step.op;
    check_register(step.out, step.width);
    if (op <= Op::kWhereEqual) {
      const int32_t operands[] = {step.a, step.b, step.c, step.d};
      const int count = 1 + (op >= Op::kAdd) + (op >= Op::kWhere) + (op > Op::kWhere);
      for (int i = 0; i < count; ++i) {
        const bool is_number = operands[i] < 0;
        check_register(is_number ? ~operands[i] : operands[i], is_number ? 1 : step.width);
      }
    } else if (op == Op::kSource || op == Op::kTarget) {
      check_varies();
      walk.needs_far |= (op == Op::kSource) != walk.by_source;
      step.a = add_input(step.a, rows_at(op == Op::kSource), step.width);
    } else if (op == Op::kEdge) {
      check_varies();
      walk.needs_id = true;
      step.a = add_input(step.a, graph_.num_edges, step.width);
    } else if (op == Op::kShared) {
      step.a = add_input(step.a, 1, step.width);
    } else if (op != Op::kNumber) {
      read_reshaping(step);
    }
  }

  void read_reshaping(Instruction& step) {
    check_register(step.a, step.b);
    need(step.a + step.b <= step.out || step.out + step.width <= step.a || !step.b || !step.width,
         "overwrites its operand");
    const auto divides = [](int32_t few, int32_t many) { return few ? many % few == 0 : !many; };
    if (step.op == Op::kSpread) {
      need(divides(step.b, step.width), "spreads unevenly");
    } else if (step.op == Op::kTotal || step.op == Op::kPeak) {
      need(divides(step.width, step.b), "has groups of uneven sizes");
    } else if (step.op == Op::kProduct) {
      step.c = add_input(step.c, step.b, step.width);
      work += int64_t{step.b} * step.width / 4;
    } else {
      check_span(step.c, step.e, step.b);
      check_span(step.d, step.e, step.width);
    }
  }

  void read_sink(Instruction& step) {
    const Op op = step.op;
    check_varies();
    check_register(step.a, op == Op::kOuter ? step.c : step.width);
    if (op == Op::kOuter || op == Op::kSoftmaxRows) check_register(step.b, step.width);
    const auto reserve = [&](int64_t& used, int64_t values) {
      step.e = used;
      used += rounded_up(values, vector_);
      need(row_values + total_values < kMostValues, "has too large a state");
    };
    if (op == Op::kToEdges) {
      walk.needs_id = true;
      step.out = add_outputs(step.out, 1, graph_.num_edges, step.width);
    } else if (op == Op::kSumAll) {
      step.out = add_outputs(step.out, 1, step.c = 1, step.width);
      reserve(total_values, step.d = step.width);
    } else if (op == Op::kOuter) {
      step.out = add_outputs(step.out, 1, step.c, step.width);
      step.d = rounded_up(step.width, vector_);  // from one row of the sums to the next
      reserve(total_values, rounded_up(step.c, kOuterRows) * step.d);
      work += int64_t{step.c} * step.width / 4;
    } else {
      const int parts = op == Op::kSumRows ? 1 : op == Op::kMaxRows ? 2 : 3;
      step.out = add_outputs(step.out, parts, rows_at(walk.by_source), step.width);
      reserve(row_values, parts * step.width);
    }
  }

  const Call& call_;
  const Graph& graph_;
  int vector_, at_ = 0;
  std::vector<int> written_;
};

}  // namespace xgnn::XGNN_TARGET
