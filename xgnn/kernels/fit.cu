// Compares a size that was computed with the room for it. See xgnn/core/primitives/fit.py.
#include <iterator>

#include "device.h"

namespace xgnn::XGNN_TARGET {
namespace {

// Format strings, which take the size needed and the capacity. In the order of MESSAGES in fit.py.
constexpr const char* kMessages[] = {
    "%d edges do not fit a capacity of %d",
    "%d nodes do not fit a capacity of %d",
    "size is not positive, or gives more voxels than an index can number",
    "edge_attr is outside [0, 1], where an open spline ends, in %d of its values; scale it, as "
    "transforms.Cartesian does",
    "the result would have more than 2,000,000,000 edges or entries, which is the limit",
    "%d of the points have a coordinate that is not finite, or too large to square; remove or "
    "rescale them, or give them -1 in batch to mark them as padding",
    "ratio is not more than 0 and at most 1, for %d of the graphs",
    "weight is NaN for %d of the edges",
    "%d of the atoms lie more than 1,000,000,000 cells or cutoffs from the origin, which is the "
    "limit",
    "the cell of %d of the atoms is singular or not finite; for an axis that does not repeat, set "
    "pbc to False",
    "the cell of %d of the atoms is so thin that the cutoff spans more than 1,000,000 of its "
    "images, or 511 along one of its vectors; check that both have the same unit",
    "batch puts %d of the atoms in a structure that cell or pbc has no row for",
    "%d of the edges have a shift, but no cell is given",
    "edge_index and shifts must hold each pair of atoms both ways, and no atom with itself "
    "unshifted, as neighbor_list gives them",
    "the neighbour lists of %d of the structures were made for a shorter cutoff than the model's",
    "pbc says that an axis repeats, but there is no cell; or the model finds its neighbours in a "
    "way that takes none",
};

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
  const int subject = choice(call, 0, "subject", std::size(kMessages));
  device.each(1, compare);
  if (device.alarmed()) reject(kMessages[subject], *compare.needed, compare.capacity);
}

}  // namespace xgnn::XGNN_TARGET
