#include "headrace/OpLibrary/Edge.h"

namespace headrace::ops {

void require(const Edge &edge) {
  if (const auto *failure = std::get_if<Failure>(&edge))
    throw InheritedError(*failure);
}

Tensor getDifferentiable(const Edge &edge) {
  auto pick = llvm::makeVisitor(
      [](Tensor x) { return x; }, [](const Variable &x) { return x.origin; },
      [](const List &x) { return x.items; }, [](const auto &) { return Tensor(); });
  Tensor tensor = std::visit(pick, edge);
  return tensor && tensor.type().isFloat() ? tensor : Tensor();
}

Tensor track(Tensor value, StringRef rule, ArrayRef<Tensor> inputs, DictionaryAttr attributes) {
  CoreBuilder &builder = value.builder();
  Value tracked = dfg::TrackOp::create(
      builder.ir, builder.getLoc(), value.getValue().getType(), value.getValue(), rule,
      llvm::map_to_vector(inputs, std::mem_fn(&Tensor::getValue)), attributes);
  builder.setShape(tracked, value.shape());
  return {builder, tracked};
}

std::string describe(const Edge &edge) {
  auto words = llvm::makeVisitor(
      [](Tensor x) {
        return "a tensor of " + dfg::getTypeName(x.type()) + " " + toString(x.shape());
      },
      [](ElementsAttr x) { return "a constant of type " + dfg::getTypeName(x.getElementType()); },
      [](const Variable &x) { return "variable '" + x.name.str() + "'"; },
      [](const List &x) { return "a list of " + dfg::getTypeName(x.element); },
      [](const Failure &x) { return x.reason.str(); });
  return std::visit(words, edge);
}

} // namespace headrace::ops
