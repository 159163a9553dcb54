// Draws neighbours, negative pairs and walks on the CPU, with no framework loaded and without the
// GIL. The loaders call it.
//
// Each target, pair or walk has a random stream of its own, and nodes are numbered in the order of
// their edges, so no result depends on the number of threads.
#include "negatives.h"
#include "numbering.h"
#include "walks.h"

NB_MODULE(_sampler, module) {
  using namespace xgnn;
  using namespace nb::literals;
  nb::class_<Rows>(module, "Rows")
      .def(nb::init<Vector<int32_t>, Vector<int32_t>, Vector<int32_t>, int64_t, Vector<int64_t>,
                    Vector<double>>(),
           "rowptr"_a, "col"_a, "perm"_a, "sources"_a, "times"_a.none(), "weights"_a.none());
  nb::class_<Numbering>(module, "Numbering")
      .def(nb::init<size_t>())
      .def("__len__", &Numbering::size)
      .def("start", &Numbering::start)
      .def("nodes", &Numbering::nodes)
      .def("trees", &Numbering::trees)
      .def("expand", &Numbering::expand)
      .def("induce", &Numbering::induce);
  nb::class_<Pool>(module, "Pool")
      .def(nb::init<Vector<int64_t>, Vector<int64_t>, Vector<double>>(), "nodes"_a,
           "limits"_a.none(), "sums"_a.none());
  module.def("negatives", &negatives);
  module.def("walks", &walks);
}
