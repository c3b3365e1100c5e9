// Headrace's own ops, in which all the ranks of a job take part.
#include "Families.h"
#include "headrace/OpLibrary/Indexing.h"

namespace headrace::ops::tensorflow {

static Tensor getContribution(Node &n) {
  if (n.getInt("version") != 1)
    throw NodeError("version " + Twine(n.getInt("version")) + " needs a newer Headrace");
  return n[0];
}

static Tensor withSizes(CoreBuilder &builder, Value result, ArrayRef<IndexExpr> shape) {
  return builder.declare<dfg::SizedOp>(dfg::getTensorType(result).getElementType(), shape, result,
                                       builder.indices.toDynamicSizes(shape));
}

static Tensor allReduce(BinaryKind kind, Tensor x) {
  CoreBuilder &builder = x.builder();
  Type type = x.type();
  if (type.isInteger(1))
    throw NodeError("expected numbers, got bool");
  if (type.getIntOrFloatBitWidth() < 32)
    x = type.isFloat() ? widen(x) : convert(x, builder.ir.getI32Type());
  Value total = dfg::AllReduceOp::create(builder.ir, builder.getLoc(), kind, x.getValue());
  return convert(withSizes(builder, total, x.shape()), type);
}

static BinaryKind getReduction(Node &n) {
  StringRef name = n.getString("reduction");
  auto kind = llvm::StringSwitch<std::optional<BinaryKind>>(name)
                  .Case("sum", BinaryKind::Add)
                  .Case("prod", BinaryKind::Mul)
                  .Case("min", BinaryKind::Min)
                  .Case("max", BinaryKind::Max)
                  .Default(std::nullopt);
  if (!kind)
    throw NodeError("expected 'sum', 'prod', 'min' or 'max' as the reduction, got '" + name + "'");
  return *kind;
}

static Outputs allGather(Node &n) {
  Tensor x = getContribution(n);
  if (x.rank() == 0)
    throw NodeError("expected a tensor with a first dimension to join along, got a scalar");
  Shape shape = x.shape();
  shape.front() = IndexExpr::unknown();
  auto gather = dfg::AllGatherOp::create(n.builder.ir, n.builder.getLoc(),
                                         RankedTensorType::get(toDimensions(shape), x.type()),
                                         n.builder.ir.getIndexType(), x.getValue());
  shape.front() = IndexExpr::variable(gather.getRows());
  return withSizes(n.builder, gather.getResult(), shape);
}

void addCollectives(Registry &registry) {
  registry.add("HeadraceAllReduce(T) -> T {reduction = \"sum\", version = 1}",
               [](Node &n) { return allReduce(getReduction(n), getContribution(n)); });
  registry.add("HeadraceBroadcast(T) -> T {root = 0, version = 1}", [](Node &n) {
    Tensor x = getContribution(n);
    if (n.getInt("root") < 0)
      throw NodeError("the root's rank is negative");
    return withSizes(n.builder,
                     dfg::RankBroadcastOp::create(n.builder.ir, n.builder.getLoc(), x.getValue(),
                                                  n.getInt("root")),
                     x.shape());
  });
  registry.add("HeadraceAllGather(T) -> T {version = 1}", allGather);
  registry.setGradient("HeadraceAllReduce", [](Node &n, Tensor, Tensor dy) -> Outputs {
    if (getReduction(n) != BinaryKind::Add)
      throw NodeError("of the reductions over ranks, only a sum has a gradient");
    return allReduce(BinaryKind::Add, dy);
  });
}

} // namespace headrace::ops::tensorflow
