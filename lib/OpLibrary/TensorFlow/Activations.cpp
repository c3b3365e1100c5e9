#include "Families.h"
#include "Formulas.h"
#include "headrace/OpLibrary/Indexing.h"

namespace headrace::ops::tensorflow {

static Tensor elu(Tensor x, double alpha) {
  return select(x < 0, unary(UnaryKind::Expm1, x) * alpha, x);
}

void addActivations(Registry &registry) {
  // A formula of several steps is computed in float32 and rounded once.
  auto addFloat = [&](StringRef name, Tensor (*formula)(Tensor)) {
    registry.add((name + "(T) -> T").str(), [formula](Node &n) {
      return convert(formula(widen(expectFloats(n[0]))), n[0].type());
    });
  };

  registry.add("Relu(T) -> T", [](Node &n) { return maximum(n[0], 0); });
  registry.add("Relu6(T) -> T", [](Node &n) { return minimum(maximum(n[0], 0), 6); });
  registry.add("LeakyRelu(T) -> T {alpha = 0.2 : f32}",
               [](Node &n) { return select(n[0] > 0, n[0], n[0] * n.getFloat("alpha")); });
  addFloat("Elu", [](Tensor x) { return elu(x, 1); });
  addFloat("Selu", [](Tensor x) { return elu(x, 1.6732632423543772) * 1.0507009873554805; });
  addFloat("Sigmoid", [](Tensor x) { return 1 / (1 + exp(-x)); });
  addFloat("Softplus",
           [](Tensor x) { return maximum(x, 0) + unary(UnaryKind::Log1p, exp(-abs(x))); });
  addFloat("Softsign", [](Tensor x) { return x / (1 + abs(x)); });
  addFloat("Softmax", softmax);
  addFloat("LogSoftmax", logSoftmax);
}

} // namespace headrace::ops::tensorflow
