// A C++ plugin that makes the mistake that the environment names, if any.
#include <headrace/Plugin.h>

using namespace headrace::ops;

static void addOps(Registry &registry) {
  const char *chosen = std::getenv("MISTAKE");
  llvm::StringRef mistake = chosen ? chosen : "";
  auto identity = [](Node &n) { return n[0]; };

  registry.add("Quantize(x: T) -> y: T {steps}", [](Node &n) {
    auto steps = static_cast<double>(n.getInt("steps"));
    return floor(n[0] * steps) / steps;
  });
  registry.setGradient("Quantize", [](Node &, Tensor, Tensor dy) { return dy; });
  registry.add("Extremes(T) -> (low: T, high: T)", [](Node &n) -> Outputs {
    return {reduce(BinaryKind::Min, n[0], -1), reduce(BinaryKind::Max, n[0], -1)};
  });
  registry.add("Throw(T) -> T", [](Node &) -> Outputs { throw std::logic_error("not today"); });

  if (mistake == "twice")
    registry.add("Quantize(T) -> T", identity);
  if (mistake == "built-in")
    registry.add("Relu(T) -> T", identity);
  if (mistake == "defaults")
    registry.add("Odd(T) -> T {alpha = }", identity);
  if (mistake == "schema")
    registry.add("Odd", identity);
  if (mistake == "gradient")
    registry.setGradient("Tanh", [](Node &, Tensor, Tensor dy) { return dy; });
}

HEADRACE_EXPANSION_PLUGIN(addOps);
