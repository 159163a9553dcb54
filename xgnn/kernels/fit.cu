// Compares a size that was computed with the room for it. See xgnn/primitives/fit.py.
#include "device.h"

namespace xgnn::XGNN_TARGET {
namespace {

constexpr const char* kSubjects[] = {"edges", "nodes", "or more voxels"};  // SUBJECTS in fit.py

struct Compare {
  const int32_t* needed;
  int32_t capacity;
  int32_t* over;
  Alarm alarm;

  XGNN_INLINE void operator()(int64_t) const {
    *over = *needed > capacity;
    if (*over) alarm.raise();
  }
};

}  // namespace

void fit(const Call& call, Device::Context& context) {
  Device device(context);
  const Compare compare{required<int32_t>(input(call, 0), "needed", 1),
                        rows_of(input(call, 1), "room"),
                        required<int32_t>(output(call, 0), "the output", 1), device.alarm()};
  const char* subject = kSubjects[choice(call, 0, "subject", 3)];
  device.each(1, compare);
  if (device.alarmed()) {
    reject("%d %s do not fit a capacity of %d", *compare.needed, subject, compare.capacity);
  }
}

}  // namespace xgnn::XGNN_TARGET
