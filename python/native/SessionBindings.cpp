#include "DeviceArray.h"
#include "headrace/Dialect/DFG/IR/GraphWalk.h"
#include "headrace/Graph/Deployment.h"
#include "headrace/Graph/Stages.h"

#include <nanobind/stl/tuple.h>

namespace headrace::python {

using graph::Session;
using graph::Step;

namespace {

/// The lock is Python's own. An exception that ends a run is left set, for `check` to raise.
class PythonHost final : public graph::Host {
public:
  /// `callback` takes a token, the arguments and each result's rank, and returns the results.
  explicit PythonHost(nb::handle callback = {}) : callback(callback) {}

  void unlocked(function_ref<void()> work) override {
    nb::gil_scoped_release release;
    work();
  }

  MutableArrayRef<char> makeOutput(size_t position, StringRef elementType,
                                   ArrayRef<int64_t> shape) override {
    outputs.resize(std::max(outputs.size(), position + 1));
    if (outputGpu) {
      outputs[position] = DeviceArray::create(*outputGpu, elementType, shape);
      return outputs[position] ? nb::cast<DeviceArray &>(outputs[position]).getBytes()
                               : MutableArrayRef<char>();
    }
    outputs[position] = makeArray(getDtype(elementType), shape);
    if (outputs[position])
      return getBytes(outputs[position]);
    PyErr_Clear();
    return {};
  }

  bool isInterrupted() override {
    nb::gil_scoped_acquire acquire;
    return PyErr_CheckSignals() != 0;
  }

  bool call(StringRef token, ArrayRef<headrace_tensor> inputs,
            MutableArrayRef<headrace_tensor> results) override {
    nb::gil_scoped_acquire acquire;
    // No exception may pass through the compiled code.
    try {
      callPython(token, inputs, results);
      return true;
    } catch (nb::python_error &error) {
      error.restore();
    } catch (const std::exception &error) {
      PyErr_SetString(PyExc_RuntimeError, error.what());
    }
    return false;
  }

  SmallVector<nb::object, 8> outputs;
  /// If set, the outputs stay in its memory.
  const graph::Gpu *outputGpu = nullptr;

private:
  void callPython(StringRef token, ArrayRef<headrace_tensor> inputs,
                  MutableArrayRef<headrace_tensor> results) {
    nb::list arguments, ranks;
    for (const headrace_tensor &input : inputs) {
      nb::object array = makeArray(getDtype(input.element_type), ArrayRef(input.shape, input.rank));
      if (!array)
        throw nb::python_error();
      std::copy_n(static_cast<const char *>(input.data), getBytes(array).size(),
                  getBytes(array).data());
      arguments.append(toScalarIfPossible(std::move(array)));
    }
    for (const headrace_tensor &result : results)
      ranks.append(result.rank);
    nb::object returned = callback(toPython(token), arguments, ranks);
    lent.clear();
    for (auto [i, result] : llvm::enumerate(results)) {
      graph::Buffer buffer =
          getBuffer(lent.emplace_back(toDenseArray(returned[i], getDtype(result.element_type))));
      if (std::ssize(buffer.shape) != result.rank)
        throw std::runtime_error("a callback's result has the wrong rank");
      result.shape = buffer.shape.data();
      result.data = buffer.data;
    }
  }

  nb::handle callback;
  /// The latest callback's results.
  SmallVector<nb::object, 0> lent;
};

/// The values of a step's inputs, as dense arrays of their types.
struct Arguments {
  Arguments(const Step &step, nb::handle values) {
    for (nb::handle value : values)
      arrays.push_back(nb::borrow(value));
    if (arrays.size() != step.getInputs().size())
      throw nb::type_error(
          llvm::formatv("expected {0} inputs, got {1}", step.getInputs().size(), arrays.size())
              .str()
              .c_str());
    for (auto [array, input] : llvm::zip(arrays, step.getInputs())) {
      // NumPy would make a NaN of it.
      if (array.is_none())
        throw nb::type_error(("the value for tensor '" + input.name + "' is None").c_str());
      if (step.getGpu() && isOnGpu(array)) {
        buffers.push_back(borrowFromGpu(array, input, array));
        isAnyOnGpu = true;
        continue;
      }
      array = toDenseArray(array, getDtype(input.elementType));
      buffers.push_back(getBuffer(array));
    }
  }

  SmallVector<nb::object, 8> arrays;
  SmallVector<graph::Buffer, 8> buffers;
  bool isAnyOnGpu = false;
};

} // namespace

static nb::list run(Step &step, nb::handle values, int64_t timeoutMs, nb::handle callback) {
  Arguments arguments(step, values);
  PythonHost host(callback);
  check(step.run(arguments.buffers, host, timeoutMs));
  nb::list results;
  for (nb::object &output : host.outputs)
    results.append(toScalarIfPossible(std::move(output)));
  return results;
}

/// As `run`, but the results are arrays, and are on the GPU if any argument is.
static nb::list callModel(Step &step, nb::handle values, nb::handle callback) {
  Arguments arguments(step, values);
  PythonHost host(callback);
  host.outputGpu = arguments.isAnyOnGpu ? &*step.getGpu() : nullptr;
  check(step.run(arguments.buffers, host));
  nb::list results;
  for (nb::object &output : host.outputs)
    results.append(output);
  return results;
}

static nb::list summarize(const Step &step, nb::handle values) {
  nb::list summaries;
  for (const graph::CoreOpSummary &op : unwrap(step.summarize(Arguments(step, values).buffers)))
    summaries.append(nb::make_tuple(op.kind, toPython(op.node), op.inputs));
  return summaries;
}

using RequestIds = std::tuple<std::vector<TensorId>, std::vector<TensorId>, std::vector<size_t>>;

static graph::Request toRequest(const graph::Graph &graph, const RequestIds &ids) {
  const auto &[feeds, fetches, targets] = ids;
  return {getTensors(graph, feeds), getTensors(graph, fetches), getNodes(graph, targets)};
}

static nb::list prepare(const std::shared_ptr<Session> &session, const graph::Graph &graph,
                        const RequestIds &ids) {
  auto toIds = [&](ArrayRef<Value> tensors) {
    nb::list list;
    for (Value tensor : tensors)
      list.append(getId(graph, tensor));
    return list;
  };
  nb::list stages;
  for (graph::Stage &stage :
       unwrap(splitIntoStages(graph, unwrap(graph::Subgraph::find(toRequest(graph, ids)))))) {
    nb::list feeds = toIds(stage.subgraph.request.feeds),
             fetches = toIds(stage.subgraph.request.fetches);
    stages.append(nb::make_tuple(
        unwrap(Step::create(session, graph, std::move(stage.subgraph))), feeds, fetches,
        stage.hostNode ? nb::cast(graph.getPosition(stage.hostNode)) : nb::none()));
  }
  return stages;
}

static nb::tuple load(const std::shared_ptr<Session> &session, const std::string &path,
                      const std::string &signature, const std::vector<std::string> &inputs,
                      const std::vector<std::string> &outputs) {
  EntryPoint entry{signature, {{}, llvm::to_vector(outputs)}};
  for (const std::string &input : inputs)
    if (Error error = dfg::parseFeed(input).moveInto(entry.boundary.feeds.emplace_back()))
      throw nb::value_error(llvm::toString(std::move(error)).c_str());
  PythonHost host;
  graph::LoadedStep loaded = unwrap(loadStep(session, path, entry, host));
  nb::list inputNames, outputNames;
  for (const Step::Input &input : loaded.step.getInputs())
    inputNames.append(toPython(input.name));
  for (const std::string &output : loaded.outputs)
    outputNames.append(toPython(output));
  return nb::make_tuple(std::move(loaded.step), inputNames, outputNames);
}

static std::optional<GpuOptions> readDevice(const std::string &device, const std::string &precision,
                                            const std::vector<std::string> &chips = {}) {
  std::optional<GpuOptions> gpu;
  if (Error error = parseDevice(device, precision, chips).moveInto(gpu))
    throw nb::value_error(llvm::toString(std::move(error)).c_str());
  return gpu;
}

using EntryIds = std::tuple<std::string, RequestIds, std::vector<std::optional<std::string>>>;

static void exportGraph(const graph::Graph &graph, const std::vector<EntryIds> &entries,
                        Session *session, const std::string &path, const std::string &name,
                        const std::string &triple, const std::vector<std::string> &cpus,
                        const std::string &device, const std::string &precision,
                        const std::vector<std::string> &chips) {
  std::vector<graph::ExportedEntry> exported;
  for (const auto &[entryName, ids, shapes] : entries) {
    exported.push_back({entryName, toRequest(graph, ids), llvm::to_vector(shapes)});
    exported.back().shapes.resize(exported.back().request.feeds.size());
  }
  PythonHost host;
  CompileOptions options{name, triple, llvm::to_vector(cpus)};
  options.gpu = readDevice(device, precision, chips);
  check(exportObject(graph, exported, session, path, options, host));
}

static nb::object readVariable(Session &session, const graph::Graph &graph, size_t node) {
  PythonHost host;
  std::optional<Array> value =
      session.readVariable(dfg::getVariableName(getNode(graph, node)), graph.getContext(), host);
  return value ? fromArray(*value) : nb::none();
}

static void writeVariable(Session &session, const graph::Graph &graph, size_t node,
                          const std::string &elementType, nb::handle value) {
  PythonHost host;
  check(session.writeVariable(dfg::getVariableName(getNode(graph, node)),
                              toArray(elementType, value, graph.getContext()), host));
}

static std::shared_ptr<Session> createSession(int threads, const std::string &device,
                                              const std::string &precision, bool isSoft,
                                              int gpuLimit) {
  bool prefersGpu = readDevice(device, "float32").has_value(),
       allowsTf32 = readDevice("cuda", precision)->allowsTf32;
  return unwrap(Session::create(threads, {prefersGpu, isSoft, allowsTf32, gpuLimit}));
}

void bindSession(nb::module_ &module) {
  nb::class_<Step>(module, "Step")
      .def("run", run)
      .def("call", callModel)
      .def("summarize", summarize)
      .def("allow_evaluation", &Step::allowEvaluation)
      .def_prop_ro("compilations", &Step::countCompilations);
  nb::class_<Session>(module, "Session")
      .def(nb::new_(&createSession))
      .def("close", &Session::close)
      .def_prop_rw("random_state", &Session::getRandomState, &Session::setRandomState)
      .def("prepare", prepare)
      .def("read_variable", readVariable)
      .def("write_variable", writeVariable)
      .def("load", load);
  module.def("export", exportGraph, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(),
             nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg());
}

} // namespace headrace::python
