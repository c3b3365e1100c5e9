#include "Families.h"
#include "headrace/OpLibrary/Indexing.h"

namespace headrace::ops::tensorflow {

static Outputs constant(Node &n) {
  ElementsAttr value = n.getElements("value");
  if (!dfg::isElementType(value.getElementType()))
    return {Edge(value)};
  if (n.has("dtype") && n.getType("dtype") != value.getElementType())
    throw NodeError("its dtype is " + dfg::getTypeName(n.getType("dtype")) + ", but its value is " +
                    dfg::getTypeName(value.getElementType()));
  return n.builder.constant(value);
}

static Outputs forward(Node &n) {
  Outputs outputs;
  for (const Edge &edge : n.getEdges())
    outputs.push_back(n.dereference(edge));
  return outputs;
}

static Tensor fill(Node &n) {
  Shape shape = n.builder.toSizes(n[0], "the shape");
  n.builder.expectValidShape(shape);
  return broadcastTo(reshape(n[1], {}), shape);
}

/// The distance between two integers may not fit their own type.
static Tensor countSteps(CoreBuilder &builder, Tensor start, Tensor limit, Tensor delta) {
  auto toUnsigned = [&](Tensor x) { return convert(x, builder.ir.getIntegerType(64, false)); };
  Tensor span = toUnsigned(maximum(start, limit)) - toUnsigned(minimum(start, limit));
  Tensor by = toUnsigned(abs(convert(delta, builder.ir.getI64Type())));
  return select(span > 0, minimum((span - 1) / by, 0x1p62) + 1, span);
}

static IndexExpr countRange(CoreBuilder &builder, Tensor start, Tensor limit, Tensor delta) {
  StringRef wrongWay = "delta is zero or leads away from the limit";
  std::optional<Shape> step = builder.getKnownSizes(delta.getValue());
  auto mayOverflow = [&](Tensor x) {
    constexpr unsigned kSafeBits = 62;
    std::optional<Shape> known = builder.getKnownSizes(x.getValue());
    return known && !llvm::isIntN(kSafeBits, known->front().getConstantTerm());
  };
  if (step && step->front().isConstant() && step->front() != 0 &&
      llvm::none_of(ArrayRef{start, limit, delta}, mayOverflow)) {
    int64_t by = step->front().getConstantTerm();
    IndexExpr first = builder.toSizes(start, "start").front();
    IndexExpr span = (builder.toSizes(limit, "limit").front() - first) * (by > 0 ? 1 : -1);
    builder.expectAtMost(0, span, wrongWay);
    return builder.indices.ceilDiv(span, std::abs(by));
  }
  builder.assertAll(((delta > 0) & (start <= limit)) | ((delta < 0) & (start >= limit)), wrongWay);
  Tensor count =
      delta.type().isFloat()
          ? minimum(unary(UnaryKind::Ceil, widen(abs(limit - start)) / widen(abs(delta))), 0x1p62)
          : countSteps(builder, start, limit, delta);
  return builder.toSizes(convert(count, builder.ir.getI64Type()), "the count").front();
}

static Tensor range(Node &n) {
  Tensor start = reshape(n[0], {}), limit = reshape(n[1], {}), delta = reshape(n[2], {});
  IndexExpr count = countRange(n.builder, start, limit, delta);
  n.builder.expectValidShape(count);
  return iota(n.builder, start.type(), count) * delta + start;
}

static Tensor linSpace(Node &n) {
  Tensor start = widen(expectFloats(n[0]).withRank(0, "a start"));
  Tensor stop = widen(n[1].withRank(0, "a stop"));
  IndexExpr count = n.builder.toSizes(n[2].withRank(0, "num"), "num").front();
  n.builder.expectAtMost(1, count, "num must be positive");
  n.builder.expectValidShape(count);
  Tensor steps = iota(n.builder, start.type(), count), last = sizeLike(start, count - 1);
  Tensor points = select(steps < last, start + steps * ((stop - start) / last), stop);
  return convert(select(steps > 0, points, start), n[0].type());
}

void addSources(Registry &registry) {
  registry.add("Const() -> dtype", constant);
  registry.add("Placeholder|PlaceholderV2() -> dtype", [](Node &) -> Outputs {
    throw NodeError("the outputs need this input, but it is not given");
  });
  registry.add("PlaceholderWithDefault(dtype) -> dtype", forward);
  registry.add("Identity|Snapshot|StopGradient|PreventGradient(T) -> T", forward);
  registry.add("IdentityN([T]) -> [T]", forward);
  registry.add("Fill(index_type, T) -> T", fill);
  registry.add("ZerosLike(T) -> T", [](Node &n) { return fullLike(n[0], 0); });
  registry.add("OnesLike(T) -> T", [](Node &n) { return fullLike(n[0], 1); });
  registry.add("Range(Tidx, Tidx, Tidx) -> Tidx", range);
  registry.add("LinSpace(T, T, Tidx) -> T", linSpace);
}

} // namespace headrace::ops::tensorflow
