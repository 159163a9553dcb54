// Turns each row's count into its offset, in place, for the kernels that size their own results.
#pragma once

#include "device.h"

namespace xgnn::XGNN_TARGET {

// A team takes each tile of the rows. The scratch is 8 bytes for every 4096 rows.
struct Tiles {
  int32_t* rowptr;
  int64_t* totals;  // of each tile but the last
  int32_t num_rows, size;

  // At most 1024 tiles, so that a team sums the totals before its own in one step.
  static Tiles of(Device& device, int32_t* rowptr, int32_t num_rows) {
    int32_t size = 4096;
    while (num_rows / size >= 1024) size *= 2;
    return {rowptr, device.scratch<int64_t>(num_rows / size), num_rows, size};
  }
};

// Offsets saturate at kMaxSize + 1, so the caller's check of the total refuses a result that is too
// large.
void counts_to_offsets(Device& device, const Tiles& tiles);

}  // namespace xgnn::XGNN_TARGET
