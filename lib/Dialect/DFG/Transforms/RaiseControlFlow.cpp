#include "headrace/Dialect/DFG/IR/GraphWalk.h"
#include "headrace/Dialect/DFG/Transforms/Passes.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"

#include <deque>

namespace headrace::dfg {

#define GEN_PASS_DEF_RAISECONTROLFLOW
#include "headrace/Dialect/DFG/Transforms/Passes.h.inc"

/// Whether `op` is a node of type `type`, or of its form for reference variables.
static bool is(Operation *op, StringRef type) {
  auto node = dyn_cast<NodeOp>(op);
  StringRef own = node && !node.getError() ? node.getOpType() : "";
  own.consume_front("Ref");
  return own == type && !node.getInputs().empty();
}

static bool isSwitch(Operation *op) {
  return is(op, "Switch") && cast<NodeOp>(op).getInputs().size() == 2 && op->getNumResults() == 3;
}

/// Makes a node pass its one input on. It keeps its name and its control edges.
static void makeIdentity(NodeOp node) {
  node.setOpType(node.getOpType().starts_with("Ref") ? "RefIdentity" : "Identity");
}

static NodeOp createNode(OpBuilder &ir, const Twine &name, StringRef type, ValueRange edges,
                         TypeRange outputs, ArrayRef<NamedAttribute> attributes) {
  StringAttr text = ir.getStringAttr(name);
  return NodeOp::create(ir, NameLoc::get(text), outputs, ir.getType<ControlType>(), edges, text,
                        ir.getStringAttr(type), ir.getDictionaryAttr(attributes), {}, {});
}

static Attribute listTypes(OpBuilder &ir, ValueRange edges) {
  return ir.getTypeArrayAttr(
      llvm::map_to_vector(edges, [](Value edge) { return getElementTypeOrSelf(edge); }));
}

namespace {

/// Copies parts of graphs into new private graphs.
class Outliner {
public:
  explicit Outliner(ModuleOp module) : symbols(module) {}

  /// The function computes `results` from `arguments`. `getArgument` gives the argument that an
  /// edge stands for; a control edge that has none but is outside is dropped.
  FlatSymbolRefAttr outline(const Twine &name, ValueRange arguments, ValueRange results,
                            function_ref<bool(Value)> isOutside,
                            function_ref<Value(Value)> getArgument) {
    OpBuilder ir(symbols.getOp()->getContext());
    auto graph =
        GraphOp::create(ir, ir.getUnknownLoc(), name.str(), 0, ir.getStringAttr("private"));
    symbols.insert(graph);
    created.push_back(graph);
    ir.createBlock(&graph.getNodes());
    auto addPort = [&](StringRef type, size_t position, Value like, ValueRange inputs) {
      Type element = getElementTypeOrSelf(like);
      SmallVector<Type> outputs(inputs.empty() ? 1 : 0, UnrankedTensorType::get(element));
      return createNode(ir, type + Twine(position), type, inputs, outputs,
                        {{"T", TypeAttr::get(element)}, {"index", ir.getI64IntegerAttr(position)}});
    };
    DenseMap<Value, Value> parameters;
    for (auto [i, argument] : llvm::enumerate(arguments))
      parameters.try_emplace(argument, addPort("_Arg", i, argument, {}).getOutputs()[0]);

    SmallVector<Operation *> copies;
    for (auto [i, result] : llvm::enumerate(results))
      copies.push_back(addPort("_Retval", i, result, result));
    DenseMap<Operation *, Operation *> copyOf;
    for (size_t next = 0; next < copies.size(); ++next) {
      SmallVector<Value> edges;
      for (Value edge : copies[next]->getOperands()) {
        if (!isOutside(edge)) {
          Operation *&copy = copyOf[edge.getDefiningOp()];
          if (!copy)
            copies.push_back(copy = ir.clone(*edge.getDefiningOp()));
          edges.push_back(copy->getResult(cast<OpResult>(edge).getResultNumber()));
        } else if (!isa<ControlType>(edge.getType())) {
          edges.push_back(parameters.at(getArgument(edge)));
        }
      }
      copies[next]->setOperands(edges);
    }
    return FlatSymbolRefAttr::get(graph);
  }

  std::deque<GraphOp> created;

private:
  SymbolTable symbols;
};

/// One loop, all of whose inner loops are raised already.
class Loop {
public:
  explicit Loop(NodeOp condition) : condition(condition) {}

  void raise(Outliner &outliner) {
    for (Operation *user : condition.getOutputs()[0].getUsers())
      if (isSwitch(user))
        pending.push_back(user->getOperand(0));
    pending.push_back(condition.getOutputs()[0]);
    if (!explore())
      return condition.setError("the nodes around it do not form a while loop");

    SmallVector<Value> arguments, inputs, nextValues;
    for (NodeOp merge : merges) {
      arguments.push_back(merge.getOutputs()[0]);
      inputs.push_back(findInput(merge, "Enter"));
      nextValues.push_back(findInput(merge, "NextIteration"));
      makeIdentity(nextValues.back().getDefiningOp<NodeOp>());
    }
    for (SmallVector<Value> *list : {&arguments, &inputs, &nextValues})
      llvm::append_range(*list, invariants);
    auto outline = [&](StringRef role, ValueRange results) {
      return outliner.outline(
          condition.getNodeName() + role, arguments, results,
          [&](Value edge) { return boundary.contains(edge.getDefiningOp()); },
          [&](Value edge) { return boundary.at(edge.getDefiningOp()); });
    };
    OpBuilder ir(condition);
    SmallVector<NamedAttribute> attributes{{"cond", outline("/cond", condition.getOutputs())},
                                           {"body", outline("/body", nextValues)},
                                           {"T", listTypes(ir, inputs)}};
    NodeOp loop = createNode(ir, condition.getNodeName() + "/While", "While", inputs,
                             ValueRange(inputs).getTypes(), attributes);

    for (Value input : inputs)
      if (is(input.getDefiningOp(), "Enter"))
        makeIdentity(input.getDefiningOp<NodeOp>());
    for (auto [merge, result] : llvm::zip(merges, loop.getOutputs()))
      leave(merge, result);
  }

private:
  static Value findInput(NodeOp merge, StringRef type) {
    for (Value input : merge.getInputs())
      if (is(input.getDefiningOp(), type) && merge.getInputs().size() == 2)
        return input;
    return {};
  }

  bool isOwnSwitch(Operation *op) {
    return isSwitch(op) && op->getOperand(1).getDefiningOp() == condition;
  }

  static bool isInvariant(Operation *op) {
    if (!is(op, "Enter"))
      return isa<FeedOp>(op);
    auto isConstant = cast<NodeOp>(op).getNodeAttrs().getAs<BoolAttr>("is_constant");
    return isConstant && isConstant.getValue();
  }

  /// Walks back from the condition and the carried values to where the loop is entered.
  bool explore() {
    DenseSet<Operation *> seen;
    while (!pending.empty()) {
      Operation *op = pending.pop_back_val().getDefiningOp();
      if (!seen.insert(op).second)
        continue;
      if (is(op, "Merge") && findInput(cast<NodeOp>(op), "NextIteration")) {
        if (!findInput(cast<NodeOp>(op), "Enter"))
          return false;
        merges.push_back(cast<NodeOp>(op));
        boundary[op] = op->getResult(0);
        pending.push_back(findInput(merges.back(), "NextIteration"));
      } else if (isOwnSwitch(op)) {
        boundary[op] = op->getOperand(0);
      } else if (isInvariant(op)) {
        invariants.push_back(boundary[op] = op->getResult(0));
      } else if (is(op, "Enter") || is(op, "Exit") || (is(op, "LoopCond") && op != condition)) {
        return false;
      } else {
        llvm::append_range(pending, op->getOperands());
      }
    }
    return llvm::all_of(boundary.values(), [&](Value argument) {
      return boundary.lookup(argument.getDefiningOp()) == argument;
    });
  }

  void leave(NodeOp merge, Value result) {
    for (Operation *user : merge->getUsers())
      if (isOwnSwitch(user))
        for (Operation *exit : llvm::make_early_inc_range(user->getResult(0).getUsers()))
          if (is(exit, "Exit")) {
            exit->setOperands(result);
            makeIdentity(cast<NodeOp>(exit));
          }
    merge->setOperands({});
    merge.setError("it is inside a while loop, and only the loop's results can be used outside");
  }

  NodeOp condition;
  SmallVector<Value> pending, invariants;
  SmallVector<NodeOp> merges;
  /// For each node at which the functions start, the argument that it gives.
  DenseMap<Operation *, Value> boundary;
};

/// Where a value exists: on one side of each of a chain of predicates.
struct Side {
  const Side *outer = nullptr;
  Value predicate;
  unsigned port = 0, depth = 0;

  bool isWithin(const Side *other) const {
    const Side *side = this;
    while (side->depth > other->depth)
      side = side->outer;
    return side == other;
  }
};

/// The branches of a graph that has no loops.
class Branches {
public:
  Branches(GraphOp graph, Outliner &outliner) : outliner(outliner) {
    for (NodeOp node : sortNodes(findRoots(graph)))
      locate(node);
  }

  void raise() {
    llvm::sort(merges, [&](NodeOp a, NodeOp b) { return getDepth(a) > getDepth(b); });
    for (NodeOp merge : merges)
      if (joinsTwoSides(merge))
        raise(findGroup(merge));
  }

private:
  /// Null if the value mixes sides in a way that no nest of branches has.
  const Side *getSide(Value edge) const { return sides.lookup_or(edge, &everywhere); }
  int64_t getDepth(Operation *op) const { return getDepth(op->getResults().back()); }
  int64_t getDepth(Value edge) const {
    const Side *side = getSide(edge);
    return side ? int64_t{side->depth} : -1;
  }

  Value skipIdentities(Value edge) const { return forwarded.lookup_or(edge, edge); }

  const Side *enter(const Side *outer, Value predicate, unsigned port) {
    predicate = skipIdentities(predicate);
    const Side *&side = inner[{outer, predicate, port}];
    if (!side)
      side = &storage.emplace_back(Side{outer, predicate, port, outer->depth + 1});
    return side;
  }

  bool joinsTwoSides(NodeOp merge) const {
    if (!is(merge, "Merge") || merge.getInputs().size() != 2 || merge.getOutputs().size() != 2)
      return false;
    const Side *a = getSide(merge.getInputs()[0]), *b = getSide(merge.getInputs()[1]);
    return a && b && a != b && a->outer == b->outer && a->predicate == b->predicate;
  }

  void locate(NodeOp node) {
    if (is(node, "Identity")) {
      Value source = skipIdentities(node->getOperand(0));
      forwarded[node->getResult(0)] = source;
    }
    const Side *side = &everywhere;
    if (joinsTwoSides(node)) {
      side = getSide(node.getInputs()[0])->outer;
      merges.push_back(node);
    } else {
      for (Value edge : node.getEdges()) {
        const Side *other = getSide(edge);
        if (side && (!other || !side->isWithin(other)))
          side = other && other->isWithin(side) ? other : nullptr;
      }
    }
    for (OpResult result : node->getResults())
      sides[result] = side && isSwitch(node) && result != node.getControl()
                          ? enter(side, node.getInputs()[1], result.getResultNumber())
                          : side;
  }

  /// Merges belong to one `If` when their branches share a computation, which must run once.
  struct Group {
    SetVector<Operation *> merges;
    /// What the branches take from outside.
    SetVector<Value> arguments, controls;
    /// As a Switch takes it, with any control edges that it has picked up.
    Value predicate;
    int64_t depth = 0;

    /// The edge outside that `edge`, which is not computed inside, stands for.
    static Value getSource(Value edge, int64_t edgeDepth, int64_t depth) {
      return edgeDepth == depth ? edge.getDefiningOp()->getOperand(0) : edge;
    }
  };

  static bool isFreeToCopy(NodeOp node) {
    return node.getOpType() == "Const" || (is(node, "Identity") && node->getNumOperands() == 1 &&
                                           isSwitch(node->getOperand(0).getDefiningOp()));
  }

  Group findGroup(NodeOp first) {
    Group group;
    group.depth = getDepth(first) + 1;
    SetVector<Operation *> members;
    members.insert(first);
    for (size_t next = 0; next < members.size(); ++next) {
      auto node = cast<NodeOp>(members[next]);
      bool isMerge = getDepth(node) < group.depth;
      if (isMerge)
        group.merges.insert(node);
      for (Value edge : isMerge ? node.getInputs() : node.getEdges()) {
        Operation *producer = edge.getDefiningOp();
        if (getDepth(producer) == group.depth) {
          members.insert(producer);
        } else if (isa<ControlType>(edge.getType())) {
          group.controls.insert(edge);
        } else {
          group.arguments.insert(Group::getSource(edge, getDepth(edge), group.depth));
          if (getDepth(edge) != group.depth)
            continue;
          group.controls.insert_range(cast<NodeOp>(producer).getControlInputs());
          if (!group.predicate)
            group.predicate = producer->getOperand(1);
        }
      }
      if (!isMerge && !isFreeToCopy(node))
        for (Operation *user : node->getUsers())
          if (isa<NodeOp>(user) &&
              (getDepth(user) == group.depth ||
               (getDepth(user) == group.depth - 1 && joinsTwoSides(cast<NodeOp>(user)))))
            members.insert(user);
    }
    return group;
  }

  void raise(const Group &group) {
    // Only a cycle, which the expansion reports, can hide every Switch.
    if (!group.predicate)
      return;
    auto first = cast<NodeOp>(group.merges.front());
    const Side *outside = getSide(first.getControl());
    OpBuilder ir(first);
    // Each Merge also gives the position of the input that it took.
    std::array<SmallVector<Value>, 2> results;
    SmallVector<Value> replaced;
    for (Operation *merge : group.merges) {
      bool needsPosition = !merge->getResult(1).use_empty();
      llvm::append_range(replaced, merge->getResults().take_front(needsPosition ? 2 : 1));
      for (int position : {0, 1}) {
        Value input = merge->getOperand(position);
        results[getSide(input)->port].push_back(input);
        if (needsPosition)
          results[getSide(input)->port].push_back(createPosition(ir, merge, position));
      }
    }

    ArrayRef<Value> arguments = group.arguments.getArrayRef();
    auto outline = [&](StringRef role, ValueRange yielded) {
      return outliner.outline(
          first.getNodeName() + role, arguments, yielded,
          [&](Value edge) { return getDepth(edge.getDefiningOp()) != group.depth; },
          [&](Value edge) { return Group::getSource(edge, getDepth(edge), group.depth); });
    };
    SmallVector<NamedAttribute> attributes{{"then_branch", outline("/then", results[1])},
                                           {"else_branch", outline("/else", results[0])},
                                           {"Tin", listTypes(ir, arguments)},
                                           {"Tout", listTypes(ir, replaced)}};
    SmallVector<Value> edges{group.predicate};
    llvm::append_range(edges, llvm::concat<const Value>(group.arguments, group.controls));
    NodeOp branch = createNode(ir, first.getNodeName() + "/If", "If", edges,
                               ValueRange(replaced).getTypes(), attributes);
    for (Value result : branch->getResults())
      sides[result] = outside;
    for (auto [old, result] : llvm::zip(replaced, branch.getOutputs())) {
      auto merge = old.getDefiningOp<NodeOp>();
      if (old != merge->getResult(0)) {
        old.replaceAllUsesWith(result);
        continue;
      }
      merge->setOperands(0, 2, result);
      merge.setNodeAttrsAttr(ir.getDictionaryAttr({{"N", ir.getI64IntegerAttr(1)}}));
    }
  }

  Value createPosition(OpBuilder &ir, Operation *merge, int position) {
    auto value = DenseElementsAttr::get(RankedTensorType::get({}, ir.getI32Type()), position);
    NodeOp node = createNode(ir, cast<NodeOp>(merge).getNodeName() + "/value_index", "Const", {},
                             merge->getResult(1).getType(), {{"value", value}});
    const Side *side = getSide(merge->getOperand(position));
    for (Value result : node->getResults())
      sides[result] = side;
    return node.getOutputs()[0];
  }

  Outliner &outliner;
  Side everywhere;
  std::deque<Side> storage;
  DenseMap<std::tuple<const Side *, Value, unsigned>, const Side *> inner;
  DenseMap<Value, const Side *> sides;
  /// Where each chain of Identity nodes starts.
  DenseMap<Value, Value> forwarded;
  SmallVector<NodeOp> merges;
};

/// The conditions of a graph's loops, innermost first.
SmallVector<NodeOp> findLoops(GraphOp graph) {
  llvm::MapVector<Operation *, int64_t> depths;
  for (Operation *root : findRoots(graph))
    depths[root] = 0;
  SmallVector<NodeOp> conditions;
  for (size_t next = 0; next < depths.size(); ++next) {
    auto [op, depth] = depths.begin()[next];
    if (is(op, "LoopCond") && op->getNumResults() == 2)
      conditions.push_back(cast<NodeOp>(op));
    for (Value edge : op->getOperands())
      depths.try_emplace(edge.getDefiningOp(), depth + is(op, "Exit") - is(op, "Enter"));
  }
  llvm::sort(conditions, [&](NodeOp a, NodeOp b) { return depths[a] > depths[b]; });
  return conditions;
}

struct RaiseControlFlow : impl::RaiseControlFlowBase<RaiseControlFlow> {
  void runOnOperation() override {
    auto hasSwitch = [](GraphOp graph) {
      return llvm::any_of(graph.getOps<NodeOp>(), isSwitch) && !findRoots(graph).empty();
    };
    Outliner outliner(getOperation());
    for (GraphOp graph : llvm::filter_to_vector(getOperation().getOps<GraphOp>(), hasSwitch)) {
      for (NodeOp condition : findLoops(graph))
        Loop(condition).raise(outliner);
      outliner.created.push_back(graph);
    }
    for (GraphOp graph : llvm::filter_to_vector(outliner.created, hasSwitch)) {
      eraseUnneededNodes(graph);
      Branches(graph, outliner).raise();
      eraseUnneededNodes(graph);
    }
  }
};

} // namespace
} // namespace headrace::dfg
