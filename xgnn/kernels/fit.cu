// Compares a size that was computed with the room for it. See xgnn/primitives/fit.py.
#include "device.h"

namespace xgnn::XGNN_TARGET {
namespace {

enum Subject { kEdges, kNodes, kVoxels, kCoordinates };  // SUBJECTS in fit.py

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
  const int subject = choice(call, 0, "subject", 4);
  device.each(1, compare);
  if (!device.alarmed()) return;
  if (subject == kVoxels)
    reject("size is not positive, or gives more voxels than an index can number");
  if (subject == kCoordinates) {
    reject(
        "edge_attr is outside [0, 1], where an open spline ends, in %d of its values; scale it, as "
        "transforms.Cartesian does",
        *compare.needed);
  }
  reject("%d %s do not fit a capacity of %d", *compare.needed,
         subject == kEdges ? "edges" : "nodes", compare.capacity);
}

}  // namespace xgnn::XGNN_TARGET
