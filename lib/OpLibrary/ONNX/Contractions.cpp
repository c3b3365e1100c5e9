#include "Families.h"

namespace headrace::ops::onnx {

static Tensor matMul(Node &n) {
  bool isRow = n[0].rank() == 1, isColumn = n[1].rank() == 1;
  Tensor result =
      apply(n, "BatchMatMulV2",
            {isRow ? expandDims(n[0], 0) : n[0], isColumn ? expandDims(n[1], 1) : n[1]});
  if (isRow)
    result = squeeze(result, -2);
  return isColumn ? squeeze(result, -1) : result;
}

static Tensor gemm(Node &n) {
  auto scale = [&](Tensor x, StringRef name) {
    double factor = n.getFloat(name);
    if (x.type().isInteger() && factor != std::floor(factor))
      throw NodeError("integers cannot be scaled by a fractional " + name);
    return factor == 1 ? x : x * factor;
  };
  Tensor result = scale(dot(widen(n[0].withRank(2, "a first operand")),
                            widen(n[1].withRank(2, "a second operand")), isSet(n, "transA") ? 0 : 1,
                            isSet(n, "transB") ? 1 : 0),
                        "alpha");
  if (Tensor addend = findInput(n, 2); addend && n.getFloat("beta") != 0)
    result = result + broadcastTo(scale(widen(addend), "beta"), result.shape());
  return convert(result, n[0].type());
}

/// The ellipsis if `subscripts` have one, and then each of their letters that `keeps` accepts.
static std::string listLabels(StringRef subscripts, function_ref<bool(char)> keeps) {
  std::string labels = subscripts.contains("...") ? "..." : "";
  for (char letter = 'A'; letter <= 'z'; ++letter)
    if (subscripts.contains(letter) && keeps(letter))
      labels += letter;
  return labels;
}

/// Contracts the operands from left to right, two at a time.
static Tensor einsum(Node &n) {
  std::string equation = n.getString("equation").str();
  std::erase(equation, ' ');
  auto [left, right] = StringRef(equation).split("->");
  std::string output = StringRef(equation).contains("->")
                           ? right.str()
                           : listLabels(left, [&](char letter) { return left.count(letter) == 1; });
  SmallVector<Tensor> inputs = n.getInputs();
  if (left.count(',') + 1 != inputs.size())
    throw NodeError("equation '" + equation + "' does not have " + Twine(inputs.size()) +
                    " operands");
  auto contract = [&](ArrayRef<Tensor> operands, const Twine &part) {
    return apply(n, "Einsum", operands, {{"equation", n.builder.ir.getStringAttr(part)}});
  };
  if (inputs.size() == 1)
    return contract(inputs, left + "->" + output);
  Tensor result = inputs.front();
  std::string labels = left.split(',').first.str();
  StringRef rest = left.split(',').second;
  for (auto [done, operand] : llvm::enumerate(llvm::drop_begin(inputs))) {
    std::string pair = labels + "," + rest.split(',').first.str();
    rest = rest.split(',').second;
    labels = done + 2 == inputs.size() ? output : listLabels(pair, [&](char letter) {
      return rest.contains(letter) || llvm::is_contained(output, letter);
    });
    result = contract({result, operand}, Twine(pair) + "->" + labels);
  }
  return result;
}

void addContractions(Library &library) {
  library.add("MatMul(A, B) -> Y", matMul);
  library.add("Gemm(A, B, C?) -> Y {alpha = 1.0 : f32, beta = 1.0 : f32, transA = 0, transB = 0}",
              gemm);
  library.add("Einsum(X, More...) -> Y {equation}", einsum);
}

} // namespace headrace::ops::onnx
