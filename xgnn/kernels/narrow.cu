// Checks an index against its bound, and narrows it. See xgnn/core/primitives/narrow.py.
#include "grouping.h"

namespace xgnn::XGNN_TARGET {
namespace {

constexpr const char* kSubjects[] = {"batch", "source", "target", "node"};  // as in narrow.py

template <class Index>
struct NarrowBatch {
  const Index* batch;
  int32_t bound;
  int32_t* out;
  Alarm alarm;

  XGNN_INLINE void operator()(int64_t id) const {
    const bool valid = batch[id] >= -1 && batch[id] < bound;
    if (!valid) alarm.raise();
    out[id] = valid ? batch[id] : kBadIndex;
  }
};

// Marks the first entry if any is bad. It is a separate step, or it would race with the write of
// that entry.
struct MarkBadBatch {
  int32_t* out;

  XGNN_INLINE void operator()(int64_t id) const {
    if (out[id + 1] == kBadIndex) out[0] = kBadIndex;
  }
};

}  // namespace

void narrow(const Call& call, Device::Context& context) {
  Device device(context);
  with_type<int32_t, int64_t>(input(call, 0), "batch", [&](auto type) {
    using Index = decltype(type);
    const int32_t count = rows_of(input(call, 0), "batch");
    const Index* batch = required<Index>(input(call, 0), "batch", count);
    int32_t* out = required<int32_t>(output(call, 0), "the output", count);
    // An older export gives no bound. Its only option is the filler that ends every list for XLA.
    const int32_t bound = call.num_options > 1 ? choice(call, 0, "bound", kMaxSize + 1) : kMaxSize;
    const char* subject = kSubjects[choice(call, 1, "subject", 4)];
    device.each(count, NarrowBatch<Index>{batch, bound, out, device.alarm()});
    if (!kCanRaise && count > 1) device.each(count - 1, MarkBadBatch{out});
    for (int32_t id = 0; device.alarmed() && id < count; ++id) {
      if (out[id] != kBadIndex) continue;
      reject_index("%s %lld at position %d is outside [-1, %d)", subject, (long long)batch[id], id,
                   bound);
    }
  });
}

}  // namespace xgnn::XGNN_TARGET
