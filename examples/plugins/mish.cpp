// The Mish activation, x * tanh(softplus(beta * x)), as a formula over core ops. Its shapes, its
// gradient and its kernels for each type and device all follow from that.
#include <headrace/Plugin.h>

using namespace headrace::ops;

static Outputs mish(Node &n) {
  Tensor x = n[0];
  if (!x.type().isFloat())
    throw NodeError("expected floats");
  // The tanh has long been 1 where the exponential would overflow.
  Tensor softplus = unary(UnaryKind::Log1p, exp(minimum(x * n.getFloat("beta"), 20)));
  return x * unary(UnaryKind::Tanh, softplus);
}

static void addOps(Registry &registry) { registry.add("Mish(x: T) -> y: T {beta = 1.0}", mish); }

HEADRACE_EXPANSION_PLUGIN(addOps);
