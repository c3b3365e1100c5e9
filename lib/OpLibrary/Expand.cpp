#include "Expander.h"
#include "headrace/Dialect/Plugin/IR/Plugin.h"
#include "headrace/OpLibrary/NodeTypes.h"
#include "headrace/OpLibrary/Passes.h"

namespace headrace {

#define GEN_PASS_DEF_EXPAND
#include "headrace/OpLibrary/Passes.h.inc"

using namespace dfg;
using namespace ops;

namespace {

/// Makes the function of one entry point.
class EntryBuilder {
public:
  EntryBuilder(GraphOp graph, Functions &functions, Variables &variables)
      : graph(graph), ir(graph.getContext()), indices(ir, graph.getLoc()), builder(ir, indices),
        origins(graph->getParentOfType<ModuleOp>()),
        expander(builder, functions, variables, origins) {
    indices.hoistOutOfRegions();
    variables.beginFunction();
  }

  /// Returns what the fetches lack, which `report` can explain.
  SmallVector<Failure> fill(func::FuncOp function) {
    ir.setInsertionPointToStart(function.addEntryBlock());
    addArguments(function);
    try {
      expander.expand(graph, frame);
    } catch (const InheritedError &error) {
      return {error.failure};
    }
    if (DenseI32ArrayAttr order = origins.getOrder(ir.getContext()))
      function->setAttr(kOrderAttr, order);
    return addResults(function);
  }

  LogicalResult report(ArrayRef<Failure> failures) {
    return expander.report(failures, graph.getLoc());
  }

  void listen(TypeListener listener) { expander.listener = listener; }

private:
  void addArguments(func::FuncOp function) {
    SmallVector<DictionaryAttr> attributes;
    for (FeedOp feed : graph.getOps<FeedOp>()) {
      Value argument = function.front().addArgument(feed.getType(), feed.getLoc());
      NamedAttrList list;
      list.set(kNameAttr, feed.getTensorNameAttr());
      if (!feed.getSymbols().empty())
        list.set(kSymbolsAttr, feed.getSymbols());
      attributes.push_back(list.getDictionary(ir.getContext()));
      frame.edges[feed] = Tensor(builder, argument);
    }
    function.setType(ir.getFunctionType(function.front().getArgumentTypes(), {}));
    function.setAllArgAttrs(attributes);
    builder.nameArgumentSizes(function);
  }

  SmallVector<Failure> addResults(func::FuncOp function) {
    SmallVector<Failure> failures;
    SmallVector<Value> results;
    SmallVector<DictionaryAttr> attributes;
    for (FetchOp fetch : graph.getOps<FetchOp>()) {
      auto found = frame.edges.find(fetch.getValue());
      if (found == frame.edges.end())
        continue;
      Edge edge = found->second;
      auto node = fetch.getValue().getDefiningOp<NodeOp>();
      // A fetched variable is read last.
      if (const auto *variable = std::get_if<Variable>(&edge)) {
        builder.beginNode(node.getLoc(), {});
        edge = expander.getVariables().read(builder, {variable->name, variable->type});
      }
      if (const auto *tensor = std::get_if<Tensor>(&edge)) {
        results.push_back(tensor->getValue());
        attributes.push_back(ir.getDictionaryAttr({{kNameAttr, fetch.getTensorNameAttr()}}));
      } else if (const auto *failure = std::get_if<Failure>(&edge)) {
        failures.push_back(*failure);
      } else {
        failures.push_back({Failure::Kind::Invalid, node,
                            ir.getStringAttr("output '" + fetch.getTensorName() + "' is " +
                                             describe(edge) + ", which is not supported")});
      }
    }
    func::ReturnOp::create(ir, graph.getLoc(), results);
    function.setType(ir.getFunctionType(function.getArgumentTypes(), ValueRange(results)));
    function.setAllResultAttrs(attributes);
    return failures;
  }

  GraphOp graph;
  OpBuilder ir;
  IndexBuilder indices;
  CoreBuilder builder;
  Origins origins;
  Expander expander;
  Expander::Frame frame;
};

struct Expand : impl::ExpandBase<Expand> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto entries = llvm::filter_to_vector(module.getOps<GraphOp>(),
                                          [](GraphOp graph) { return graph.isPublic(); });
    if (entries.empty())
      return;
    for (GraphOp graph : entries) {
      if (graph.getOps<FetchOp>().empty()) {
        graph.emitOpError("fetches nothing; run dfg-prune first");
        return signalPassFailure();
      }
    }

    Functions functions(module);
    Variables variables(module->getAttrOfType<DictionaryAttr>(kVariablesAttr));
    std::vector<OwningOpRef<func::FuncOp>> expanded;
    while (expanded.size() < entries.size()) {
      GraphOp graph = entries[expanded.size()];
      func::FuncOp function = *expanded.emplace_back(func::FuncOp::create(
          graph.getLoc(), graph.getName(), FunctionType::get(&getContext(), {}, {})));
      EntryBuilder builder(graph, functions, variables);
      SmallVector<Failure> failures = builder.fill(function);
      if (variables.takeMistake()) {
        expanded.clear();
      } else if (!failures.empty()) {
        (void)builder.report(failures);
        return signalPassFailure();
      }
    }

    for (auto [graph, function] : llvm::zip(entries, expanded))
      OpBuilder(graph).insert(function.release());
    for (GraphOp graph : llvm::make_early_inc_range(module.getOps<GraphOp>()))
      graph.erase();
    module->removeAttr(kVariablesAttr);
    if (DictionaryAttr state = variables.getState(&getContext()); !state.empty())
      module->setAttr(kVariablesAttr, state);
  }
};

} // namespace

void ops::expandForTypes(ModuleOp module, TypeListener listener) {
  Functions functions(module);
  Variables variables(module->getAttrOfType<DictionaryAttr>(kVariablesAttr));
  for (GraphOp graph : module.getOps<GraphOp>()) {
    if (!graph.isPublic())
      continue;
    OwningOpRef<func::FuncOp> scratch = func::FuncOp::create(
        graph.getLoc(), graph.getName(), FunctionType::get(module.getContext(), {}, {}));
    EntryBuilder builder(graph, functions, variables);
    builder.listen(listener);
    builder.fill(*scratch);
  }
}

} // namespace headrace
