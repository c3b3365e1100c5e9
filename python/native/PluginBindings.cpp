#include "Conversions.h"
#include "headrace/OpLibrary/Plugins.h"

namespace headrace::python {

using graph::Status;

static nb::list describePorts(ArrayRef<plugins::OpSummary::Port> ports) {
  nb::list described;
  for (const auto &port : ports)
    described.append(nb::make_tuple(port.name, port.length));
  return described;
}

static nb::list loadPlugin(const std::string &path) {
  Expected<std::vector<plugins::OpSummary>> ops = plugins::load(path);
  check(llvm::handleErrors(ops.takeError(), [](const llvm::StringError &error) {
    std::error_code code = error.convertToErrorCode();
    return graph::makeError(code == std::errc::no_such_file_or_directory ? Status::NotFound
                            : code == std::errc::file_exists             ? Status::AlreadyExists
                                                                         : Status::InvalidArgument,
                            error.getMessage());
  }));
  nb::list described;
  for (const plugins::OpSummary &op : *ops)
    described.append(nb::make_tuple(op.name, describePorts(op.inputs), describePorts(op.outputs),
                                    op.required, op.optional));
  return described;
}

void bindPlugins(nb::module_ &module) { module.def("load_plugin", loadPlugin); }

} // namespace headrace::python
