#include "Families.h"

namespace headrace::ops::onnx {

/// `logarithms` has its classes last.
static Tensor weighLabels(Node &n, Tensor logarithms) {
  Shape shape(ArrayRef(logarithms.shape()).drop_back());
  Tensor labels = toInt64(expectShape(n[1], shape, "labels"));
  Tensor counts = full(n.builder, n.builder.ir.getI1Type(), shape, 1);
  if (isGiven(n, "ignore_index"))
    counts = notEqual(labels, sizeLike(labels, n.getInt("ignore_index")));
  labels = select(counts, labels, 0);
  assertInRange(labels, logarithms.dim(-1));
  Tensor weights = convert(counts, logarithms.type());
  if (Tensor table = findInput(n, 2))
    weights = weights * gather(widen(expectShape(table, logarithms.dim(-1), "weights")), labels, 0);
  Tensor losses = select(counts, -gather(logarithms, labels, -1, labels.rank()) * weights, 0);

  StringRef reduction = getChoice(n, "reduction", {"none", "sum", "mean"});
  if (reduction != "none")
    losses = sum(losses, allAxes(losses));
  return convert(reduction == "mean" ? losses / sum(weights, allAxes(weights)) : losses,
                 n[0].type());
}

static Tensor readScores(Node &n) {
  return moveAxis(widen(expectRankFrom(expectFloats(n[0]), 2, "scores")), 1, -1);
}

void addLosses(Library &library) {
  std::string attributes = R"( {ignore_index, reduction = "mean"})";
  library.add("NegativeLogLikelihoodLoss(X, Labels, Weights?) -> Loss" + attributes,
              [](Node &n) { return weighLabels(n, readScores(n)); });
  library.add("SoftmaxCrossEntropyLoss(X, Labels, Weights?) -> (Loss, Logarithms)" + attributes,
              [](Node &n) -> Outputs {
                Tensor logarithms = apply(n, "LogSoftmax", readScores(n));
                return {weighLabels(n, logarithms),
                        convert(moveAxis(logarithms, -1, 1), n[0].type())};
              });
}

} // namespace headrace::ops::onnx
