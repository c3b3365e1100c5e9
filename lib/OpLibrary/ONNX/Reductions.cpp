#include "Families.h"

#include <cmath>

namespace headrace::ops::onnx {

using Axes = ArrayRef<int64_t>;

static Tensor toReal(Tensor x) {
  return x.type().isFloat() ? x : convert(x, x.builder().ir.getF64Type());
}

static Tensor findLargest(Tensor x, Axes axes, bool keeps) {
  return reduce(x.type().isInteger(1) ? BinaryKind::Or : BinaryKind::Max, x, axes, keeps);
}

static Tensor findSmallest(Tensor x, Axes axes, bool keeps) {
  return reduce(x.type().isInteger(1) ? BinaryKind::And : BinaryKind::Min, x, axes, keeps);
}

static Tensor logSumExp(Tensor x, Axes axes, bool keeps) {
  Tensor largest = findLargest(toReal(x), axes, true);
  largest = select(abs(largest) < HUGE_VAL, largest, 0);
  Tensor result = log(sum(exp(toReal(x) - largest), axes, true)) + largest;
  return keeps ? result : squeeze(result, axes);
}

static Tensor findExtreme(Node &n, StringRef op) {
  int64_t axis = n.getInt("axis");
  bool takesLast = isSet(n, "select_last_index");
  Tensor found =
      apply(n, op, {takesLast ? reverse(n[0], axis) : n[0], toVector(n.builder, {axis})});
  if (takesLast)
    found = sizeLike(found, n[0].dim(axis) - 1) - found;
  return isSet(n, "keepdims") ? expandDims(found, axis) : found;
}

void addReductions(Library &library) {
  auto add = [&](StringRef name, Tensor (*reduction)(Tensor, Axes, bool)) {
    library.add(
        ("Reduce" + name + "(X, Axes?) -> Y {axes, keepdims = 1, noop_with_empty_axes = 0}").str(),
        [reduction](Node &n) {
          SmallVector<int64_t> axes = findAxes(n, 1, n[0].rank()).value_or(SmallVector<int64_t>());
          if (axes.empty() && !isSet(n, "noop_with_empty_axes"))
            axes = allAxes(n[0]);
          return convert(reduction(widen(n[0]), axes, isSet(n, "keepdims")), n[0].type());
        });
  };
  add("Sum", sum);
  add("Mean", mean);
  add("Max", findLargest);
  add("Min", findSmallest);
  add("LogSumExp", logSumExp);
  add("Prod",
      [](Tensor x, Axes axes, bool keeps) { return reduce(BinaryKind::Mul, x, axes, keeps); });
  add("L1", [](Tensor x, Axes axes, bool keeps) { return sum(abs(x), axes, keeps); });
  add("L2", [](Tensor x, Axes axes, bool keeps) { return sqrt(toReal(sum(x * x, axes, keeps))); });
  add("SumSquare", [](Tensor x, Axes axes, bool keeps) { return sum(x * x, axes, keeps); });
  add("LogSum", [](Tensor x, Axes axes, bool keeps) { return log(toReal(sum(x, axes, keeps))); });

  for (StringRef name : {"ArgMax", "ArgMin"})
    library.add((name + "(X) -> Y {axis = 0, keepdims = 1, select_last_index = 0}").str(),
                [name](Node &n) { return findExtreme(n, name); });
  library.add("CumSum|CumProd(X, Axis) -> Y {exclusive = 0, reverse = 0}", [](Node &n) {
    return scan(n.getOpType().ends_with("Sum") ? BinaryKind::Add : BinaryKind::Mul, n[0],
                n.builder.toInt(n[1], "the axis"), isSet(n, "exclusive"), isSet(n, "reverse"));
  });
}

} // namespace headrace::ops::onnx
