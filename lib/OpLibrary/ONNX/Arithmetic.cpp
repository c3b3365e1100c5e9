#include "Families.h"

#include <cmath>

namespace headrace::ops::onnx {

/// The result has the type of the base.
static Tensor power(Node &n) {
  Type type = n[0].type().isInteger() && n[1].type().isFloat() ? n.builder.ir.getF64Type()
                                                               : widen(n[0]).type();
  return convert(apply(n, "Pow", {convert(n[0], type), convert(n[1], type)}), n[0].type());
}

static Tensor combineInputs(Node &n, BinaryKind kind) {
  Tensor result;
  for (Tensor operand : n.getInputs())
    result = result ? binary(kind, result, operand) : operand;
  return result;
}

static Tensor clip(Node &n) {
  Tensor x = n[0];
  for (auto [position, name, kind] :
       {std::tuple(1, "min", BinaryKind::Max), std::tuple(2, "max", BinaryKind::Min)}) {
    if (Tensor bound = findInput(n, position))
      x = binary(kind, x, toScalar(bound));
    else if (isGiven(n, name))
      x = binary(kind, x, n.getFloat(name));
  }
  return x;
}

static Tensor findInfinities(Node &n) {
  Tensor x = expectFloats(n[0]), found = full(n.builder, n.builder.ir.getI1Type(), x.shape(), 0);
  if (isSet(n, "detect_positive"))
    found = found | equal(x, HUGE_VAL);
  return isSet(n, "detect_negative") ? found | equal(x, -HUGE_VAL) : found;
}

static Tensor reinterpret(Node &n) {
  Type type = getDataType(n, "to");
  if (dfg::getByteWidth(type) != dfg::getByteWidth(n[0].type()))
    throw NodeError(dfg::getTypeName(n[0].type()) + " and " + dfg::getTypeName(type) +
                    " differ in width");
  return type.isInteger(1) || n[0].type().isInteger(1) ? convert(n[0], type) : bitcast(n[0], type);
}

void addArithmetic(Library &library) {
  // Each name is ONNX's, and then TensorFlow's if that differs.
  auto addAlike = [&](StringRef ports, std::initializer_list<StringRef> names) {
    for (StringRef both : names)
      library.add((both.split('=').first + ports).str(), [both](Node &n) {
        return apply(n, both.contains('=') ? both.split('=').second : both, n.getInputs());
      });
  };
  addAlike("(X) -> Y",
           {"Abs",         "Acos",          "Acosh", "Asin",       "Asinh", "Atan",
            "Atanh",       "Ceil",          "Cos",   "Cosh",       "Erf",   "Exp",
            "Floor",       "Log",           "Neg",   "Reciprocal", "Round", "Sign",
            "Sin",         "Sinh",          "Sqrt",  "Tan",        "Tanh",  "BitwiseNot=Invert",
            "IsNaN=IsNan", "Not=LogicalNot"});
  addAlike("(A, B) -> C",
           {"Add", "Sub", "Mul", "Div", "Equal", "Less", "Greater", "BitwiseAnd", "BitwiseOr",
            "BitwiseXor", "And=LogicalAnd", "Or=LogicalOr", "Xor=BitwiseXor",
            "LessOrEqual=LessEqual", "GreaterOrEqual=GreaterEqual"});
  addAlike("(Condition, X, Y) -> Z", {"Where=SelectV2"});
  library.add("Pow(X, Y) -> Z", power);
  library.add("Mod(A, B) -> C {fmod = 0}", [](Node &n) {
    return apply(n, isSet(n, "fmod") ? "Mod" : "FloorMod", n.getInputs());
  });
  library.add("BitShift(X, Y) -> Z {direction}", [](Node &n) {
    bool isLeft = getChoice(n, "direction", {"LEFT", "RIGHT"}) == "LEFT";
    return select(n[1] < n[0].type().getIntOrFloatBitWidth(),
                  apply(n, isLeft ? "LeftShift" : "RightShift", n.getInputs()), 0);
  });

  library.add("Sum(X, More...) -> Y", [](Node &n) { return combineInputs(n, BinaryKind::Add); });
  library.add("Max(X, More...) -> Y", [](Node &n) { return combineInputs(n, BinaryKind::Max); });
  library.add("Min(X, More...) -> Y", [](Node &n) { return combineInputs(n, BinaryKind::Min); });
  library.add("Mean(X, More...) -> Y", [](Node &n) {
    return combineInputs(n, BinaryKind::Add) / static_cast<double>(n.getEdges().size());
  });
  library.add("Clip(X, Min?, Max?) -> Y {min, max}", clip);
  library.add("IsInf(X) -> Y {detect_negative = 1, detect_positive = 1}", findInfinities);

  // The two attributes are for the 8-bit floats, which are refused.
  library.add("Cast(X) -> Y {to, saturate, round_mode}",
              [](Node &n) { return convert(n[0], getDataType(n, "to")); });
  library.add("CastLike(X, Like) -> Y {saturate, round_mode}",
              [](Node &n) { return convert(n[0], n[1].type()); });
  library.add("BitCast(X) -> Y {to}", reinterpret);
}

} // namespace headrace::ops::onnx
