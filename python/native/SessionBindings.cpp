#include "PythonHost.h"
#include "headrace/Dialect/DFG/IR/GraphWalk.h"
#include "headrace/Graph/Deployment.h"
#include "headrace/Graph/Stages.h"

#include <nanobind/stl/tuple.h>

namespace headrace::python {

using graph::Session;
using graph::Step;

namespace {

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
  host.check(step.run(arguments.buffers, host, timeoutMs));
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
  host.check(step.run(arguments.buffers, host));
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

static graph::Ranks findRanks(const Session &session, const graph::Graph &graph) {
  return unwrap(session.getPlacement().findRanks(graph.getOp()->getParentOfType<ModuleOp>()));
}

static std::vector<std::string> listDevices(const Session &session) {
  std::vector<std::string> names;
  graph::Ranks ranks =
      session.getPlacement().maySpan ? unwrap(graph::Ranks::join()) : graph::Ranks();
  for (const dfg::DeviceName &device : session.getPlacement().listDevices(ranks))
    names.push_back(device.getFullName());
  return names;
}

static void runTasks(Session &session, const std::vector<std::vector<int32_t>> &after,
                     nb::handle function) {
  PythonHost host;
  session.runTasks(after, [&](int64_t task) { return host.guard([&] { function(task); }); }, host);
  host.check(Error::success());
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
       unwrap(splitIntoStages(graph, unwrap(graph::Subgraph::find(toRequest(graph, ids))),
                              findRanks(*session, graph).size > 1))) {
    nb::list feeds = toIds(stage.subgraph.request.feeds),
             fetches = toIds(stage.subgraph.request.fetches);
    stages.append(nb::make_tuple(
        unwrap(Step::create(session, graph, std::move(stage.subgraph))), feeds, fetches,
        stage.hostNode ? nb::cast(graph.getPosition(stage.hostNode)) : nb::none(), stage.stepAfter,
        stage.nodeAfter));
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
  if (session && findRanks(*session, graph).size > 1)
    throw nb::value_error(
        "the session's variables are on several ranks; save them, and export from one process");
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
                                              int gpuLimit, int cpuCount, int taskThreads,
                                              bool maySpan, bool logs) {
  bool prefersGpu = readDevice(device, "float32").has_value(),
       allowsTf32 = readDevice("cuda", precision)->allowsTf32;
  return unwrap(Session::create(
      threads, {prefersGpu, isSoft, allowsTf32, gpuLimit, cpuCount, maySpan, logs}, taskThreads));
}

void bindSession(nb::module_ &module) {
  nb::class_<Step>(module, "Step")
      .def("run", run)
      .def("call", callModel)
      .def("summarize", summarize)
      .def("allow_evaluation", &Step::allowEvaluation)
      .def_prop_ro("compilations", &Step::countCompilations);
  nb::class_<Session>(module, "Session")
      .def(nb::new_(&createSession), nb::arg("threads"), nb::arg("device"), nb::arg("precision"),
           nb::arg("is_soft"), nb::arg("gpu_limit"), nb::arg("cpu_count") = 1,
           nb::arg("task_threads") = 0, nb::arg("may_span") = false, nb::arg("logs") = false)
      .def("list_devices", listDevices)
      .def("find_ranks",
           [](const Session &session, const graph::Graph &graph) {
             graph::Ranks ranks = findRanks(session, graph);
             return std::tuple(ranks.own, ranks.size);
           })
      .def("run_tasks", runTasks)
      .def("close", &Session::close)
      .def_prop_rw("random_state", &Session::getRandomState, &Session::setRandomState)
      .def("prepare", prepare)
      .def("read_variable", readVariable)
      .def("write_variable", writeVariable)
      .def("load", load);
  module.def("join_cluster", [] {
    PythonHost host;
    std::optional<Expected<graph::Ranks>> joined;
    host.unlocked([&] { joined.emplace(graph::Ranks::join()); });
    graph::Ranks ranks = unwrap(std::move(*joined));
    return std::tuple(ranks.own, ranks.size);
  });
  module.def("export", exportGraph, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(),
             nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg());
}

} // namespace headrace::python
