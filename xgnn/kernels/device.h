// The scheduler of the target that is being compiled. Each offers:
//
//   device.rows(graph, walk, program)     runs a row program (rows.h)
//   device.edges(graph, program)          runs an edge program
//   device.rows_with_edges(graph, walk, program)   runs one that is both, or returns false
//   device.each(count, body)              calls body(i) for each i
//   device.scratch<T>(count)              memory that lasts until the kernel returns
//   device.alarm(), device.alarmed()      a flag for a bad index, and whether it is set; CPU only
#pragma once

#ifdef XGNN_CUDA
#include "cuda/device.h"
#else
#include "cpu/device.h"
#endif
