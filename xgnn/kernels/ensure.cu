// Raises the caller's own message if a flag is not set. See xgnn/core/primitives/ensure.py.
#include "device.h"

namespace xgnn::XGNN_TARGET {
namespace {

struct Test {
  const int32_t* holds;
  int32_t* failed;
  Alarm alarm;

  XGNN_INLINE void operator()(int64_t) const {
    *failed = *holds == 0;
    if (*failed) alarm.raise();
  }
};

}  // namespace

void ensure(const Call& call, Device::Context& context) {
  Device device(context);
  const Test test{required<int32_t>(input(call, 0), "holds", 1),
                  required<int32_t>(output(call, 0), "the output", 1), device.alarm()};
  const int32_t* number = required<int32_t>(input(call, 1), "number", 1);
  const int length = rows_of(input(call, 2), "text");
  const auto* text =
      static_cast<const char*>(data_of(input(call, 2), "text", DType::kUInt8, length, 1));
  device.each(1, test);
  if (!device.alarmed()) return;
  int before = 0;
  while (before < length && text[before] != '\0') ++before;
  if (before == length) reject("%.*s", length, text);
  reject("%.*s%d%.*s", before, text, *number, length - before - 1, text + before + 1);
}

}  // namespace xgnn::XGNN_TARGET
