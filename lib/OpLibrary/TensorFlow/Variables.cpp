#include "Families.h"
#include "headrace/Dialect/DFG/IR/GraphWalk.h"
#include "headrace/OpLibrary/Indexing.h"

namespace headrace::ops::tensorflow {

static Variables &getVariables(Node &n) { return n.getEnvironment().getVariables(); }

static Outputs declare(Node &n, bool isReference) {
  return {getVariables(n).declare(n.builder.ir.getStringAttr(dfg::getVariableName(n.getOp())),
                                  n.getType("dtype"), n.getAttribute("shape"), isReference)};
}

/// A variable that has been fed or frozen is just a tensor.
static Tensor read(Node &n) {
  const auto *variable = std::get_if<Variable>(&n.getEdges().front());
  return variable ? getVariables(n).read(n.builder, *variable) : n[0];
}

static const Variable &getVariable(Node &n) {
  const auto *variable = std::get_if<Variable>(&n.getEdges().front());
  if (!variable)
    throw NodeError(
        "it needs a variable, but its first input is " + describe(n.getEdges().front()) +
        "; if this is a leftover of training, pin the switch that leads here with --const");
  return *variable;
}

/// The result is the reference, for the ops that have one.
static Outputs assign(Node &n, Tensor value) {
  getVariables(n).assign(getVariable(n), value);
  return {getVariable(n)};
}

static Outputs adjust(Node &n, BinaryKind kind) {
  getVariable(n);
  Tensor old = read(n);
  return assign(n, binary(kind, old, expectShape(n[1], old.shape(), "the change")));
}

static Outputs updateRows(Node &n, std::optional<BinaryKind> kind, bool negates) {
  getVariable(n);
  Tensor old = read(n), indices = n[1], updates = n[2];
  Shape shape = indices.shape();
  if (old.rank() == 0)
    throw NodeError("cannot index a scalar variable");
  llvm::append_range(shape, llvm::drop_begin(old.shape()));
  updates = updates.rank() == 0 ? broadcastTo(updates, shape)
                                : expectShape(updates, shape, "the updates");
  assertInRange(indices, old.dim(0));
  return assign(n, scatter(kind, old, indices, negates ? -updates : updates));
}

void addVariables(Registry &registry) {
  auto addWriter = [&](const Twine &schema, const Expansion &expand) {
    registry.add(schema.str(), expand);
    registry.setTraits(schema.str(), {.writesVariables = true});
  };
  registry.add("Variable|VariableV2() -> dtype", [](Node &n) { return declare(n, true); });
  registry.add("VarHandleOp() -> resource", [](Node &n) { return declare(n, false); });
  registry.add("RefIdentity(T) -> T", [](Node &n) { return Outputs{n.getEdges().front()}; });
  registry.add("ReadVariableOp(resource) -> dtype", read);
  registry.add("DisableCopyOnRead(resource) -> ()", [](Node &) { return Outputs(); });
  registry.add("VariableShape(resource) -> out_type {out_type = i32}", [](Node &n) {
    Shape shape = toShape(getVariable(n).type.getShape());
    return n.builder.fromSizes(shape, std::ssize(shape), n.getType("out_type"));
  });
  registry.add("IsVariableInitialized|VarIsInitializedOp(resource) -> bool", [](Node &n) {
    const auto *variable = std::get_if<Variable>(&n.getEdges().front());
    return variable ? getVariables(n).isInitialized(n.builder, *variable)
                    : n.builder.scalar(1, n.builder.ir.getI1Type());
  });
  registry.add("ResourceGather(resource, Tindices) -> dtype {batch_dims = 0}", [](Node &n) {
    Tensor rows = read(n);
    int64_t batchDims = n.getInt("batch_dims");
    batchDims += batchDims < 0 ? n[1].rank() : 0;
    assertInRange(n[1], rows.dim(batchDims));
    return gather(rows, n[1], batchDims, batchDims);
  });

  auto addBothForms = [&](StringRef name, const Expansion &expand) {
    addWriter(name + "(T, T) -> T", expand);
    addWriter(name + "VariableOp(resource, dtype) -> ()", expand);
  };
  addBothForms("Assign", [](Node &n) { return assign(n, n[1]); });
  addBothForms("AssignAdd", [](Node &n) { return adjust(n, BinaryKind::Add); });
  addBothForms("AssignSub", [](Node &n) { return adjust(n, BinaryKind::Sub); });
  using Update = std::pair<StringRef, std::optional<BinaryKind>>;
  for (const auto &[name, kind] : {Update{"Update", std::nullopt},
                                   {"Add", BinaryKind::Add},
                                   {"Sub", BinaryKind::Add},
                                   {"Mul", BinaryKind::Mul},
                                   {"Min", BinaryKind::Min},
                                   {"Max", BinaryKind::Max}}) {
    auto expand = [kind, negates = name == "Sub"](Node &n) { return updateRows(n, kind, negates); };
    addWriter("Scatter" + name + "(T, Tindices, T) -> T", expand);
    addWriter("ResourceScatter" + name + "(resource, Tindices, dtype) -> ()", expand);
  }
}

} // namespace headrace::ops::tensorflow
