#include <nanobind/nanobind.h>

namespace headrace::python {
void importNumPy();
void bindDevices(nanobind::module_ &module);
void bindFiles(nanobind::module_ &module);
void bindGraph(nanobind::module_ &module);
void bindPlugins(nanobind::module_ &module);
void bindSession(nanobind::module_ &module);
void bindTimeline(nanobind::module_ &module);
} // namespace headrace::python

NB_MODULE(_headrace, module) {
  // A default graph lives until the process ends.
  nanobind::set_leak_warnings(false);
  headrace::python::importNumPy();
  headrace::python::bindDevices(module);
  headrace::python::bindFiles(module);
  headrace::python::bindGraph(module);
  headrace::python::bindPlugins(module);
  headrace::python::bindSession(module);
  headrace::python::bindTimeline(module);
}
