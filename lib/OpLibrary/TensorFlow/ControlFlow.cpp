#include "Families.h"
#include "headrace/OpLibrary/Regions.h"

namespace headrace::ops::tensorflow {

static Outputs call(Node &n, Attribute function, ArrayRef<Edge> arguments) {
  return n.getEnvironment().call(function, arguments);
}

/// A scalar is true unless it is zero, and any other tensor unless it is empty.
static Tensor toCondition(Tensor x) {
  if (x.rank() > 0)
    x = sizeAsScalar(x.builder(), product(x.shape()), x.builder().ir.getI64Type());
  return convert(x, x.builder().ir.getI1Type());
}

static Outputs branch(Node &n) {
  auto take = [&](StringRef side) {
    return call(n, n.getAttribute(side), n.getEdges().drop_front());
  };
  return buildIf(
      n.builder, toCondition(n[0]).getValue(), [&] { return take("then_branch"); },
      [&] { return take("else_branch"); });
}

/// Chooses among `branches`, the first of which has the number `first`, by halving them.
static Edges choose(Node &n, Tensor index, ArrayRef<Attribute> branches, size_t first) {
  if (branches.size() == 1)
    return call(n, branches.front(), n.getEdges().drop_front());
  size_t half = branches.size() / 2;
  return buildIf(
      n.builder, (index < static_cast<double>(first + half)).getValue(),
      [&] { return choose(n, index, branches.take_front(half), first); },
      [&] { return choose(n, index, branches.drop_front(half), first + half); });
}

/// An index out of range takes the last branch.
static Outputs chooseCase(Node &n) {
  auto branches = dyn_cast_if_present<ArrayAttr>(n.getAttribute("branches"));
  if (!branches || branches.empty())
    throw NodeError("expected a list of functions for attribute 'branches'");
  Tensor index = n[0].withRank(0, "a branch index");
  return choose(n, select(index < 0, static_cast<double>(branches.size()), index),
                branches.getValue(), 0);
}

static Outputs loop(Node &n) {
  Edges values(n.getEdges());
  // What the body hands on unchanged stays outside, where it keeps its shape and its constness.
  auto changing = llvm::to_vector(llvm::seq(values.size()));
  llvm::erase_if(changing, [&](size_t i) {
    return n.getEnvironment().returnsArgument(n.getAttribute("body"), i);
  });
  auto pick = [&](ArrayRef<Edge> all) {
    if (all.size() != values.size())
      throw NodeError("expected the body to give " + Twine(values.size()) + " values, got " +
                      Twine(all.size()));
    return llvm::map_to_vector<1>(changing, [&](size_t i) { return n.dereference(all[i]); });
  };
  auto complete = [&](ArrayRef<Edge> carried) {
    Edges all = values;
    for (auto [i, edge] : llvm::zip(changing, carried))
      all[i] = edge;
    return all;
  };
  auto condition = [&](ArrayRef<Edge> carried) {
    Edges results = call(n, n.getAttribute("cond"), complete(carried));
    if (results.size() != 1)
      throw NodeError("expected the condition to give one value, got " + Twine(results.size()));
    return toCondition(n.toTensor(results.front()));
  };
  return complete(buildWhile(n.builder, pick(values), condition, [&](ArrayRef<Edge> carried) {
    return pick(call(n, n.getAttribute("body"), complete(carried)));
  }));
}

/// What dfg-raise-control-flow leaves: the two sides do not meet again, or not as branches do.
static Outputs unraisedSwitch(Node &n) {
  if (n.getOp().getOutputs().size() != 2)
    throw NodeError("expected an output for each of its two sides");
  Tensor predicate = n[1].withRank(0, "a predicate");
  bool isTaken = n.isUsed(1);
  if (std::optional<Array> known = n.builder.getConstant(predicate))
    isTaken = known->getInt(0) != 0;
  else if (n.isUsed(0) && n.isUsed(1))
    throw NodeError("both of its outputs are needed, but not as the two sides of a Merge");
  else if (n.isUsed(0) || n.isUsed(1))
    n.builder.assertAll(isTaken ? predicate : ~predicate,
                        "an output lies on the side that was not taken");
  Outputs outputs{n.getEdges()[0], n.getEdges()[0]};
  outputs[isTaken ? 0 : 1] =
      Failure{Failure::Kind::NotTaken, nullptr,
              n.builder.ir.getStringAttr("an output lies on the side that is never taken")};
  return outputs;
}

static Outputs unraisedMerge(Node &n) {
  auto live = llvm::filter_to_vector(llvm::seq(n.getEdges().size()), [&](size_t i) {
    const auto *failure = std::get_if<Failure>(&n.getEdges()[i]);
    return !failure || failure->kind != Failure::Kind::NotTaken;
  });
  for (size_t i : live)
    require(n.getEdges()[i]);
  if (live.empty() && !n.getEdges().empty())
    require(n.getEdges().front());
  if (live.size() != 1)
    throw NodeError("expected inputs that lie on the two sides of one predicate");
  return {n.getEdges()[live.front()],
          n.builder.scalar(static_cast<double>(live.front()), n.builder.ir.getI32Type())};
}

void addControlFlow(Registry &registry) {
  auto addLazy = [&](StringRef schema, const Expansion &expand) {
    registry.add(schema, expand);
    registry.setTraits(schema, {.isLazy = true});
  };
  addLazy("PartitionedCall|StatefulPartitionedCall([Tin]) -> [Tout]",
          [](Node &n) { return call(n, n.getAttribute("f"), n.getEdges()); });
  addLazy("If|StatelessIf(Tcond, [Tin]) -> [Tout]", branch);
  addLazy("Case|StatelessCase(int32, [Tin]) -> [Tout]", chooseCase);
  addLazy("While|StatelessWhile([T]) -> [T]", loop);

  registry.add("Switch|RefSwitch(T, bool) -> (output_false: T, output_true: T)", unraisedSwitch);
  addLazy("Merge|RefMerge(N*T) -> (output: T, value_index: int32)", unraisedMerge);
  registry.add("LoopCond(bool) -> bool", [](Node &n) { return n[0].withRank(0, "a condition"); });
  registry.add("Enter|RefEnter|Exit|RefExit|NextIteration|RefNextIteration(T) -> T",
               [](Node &) -> Outputs {
                 throw NodeError(
                     "it belongs to a while loop, and only the loop's results can be used outside");
               });
}

} // namespace headrace::ops::tensorflow
