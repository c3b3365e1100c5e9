// The compiler's side of a headrace_shape_call.
#include "KernelOp.h"
#include "headrace/Dialect/Plugin/IR/Plugin.h"
#include "llvm/Support/xxhash.h"

#include <deque>

namespace headrace::plugins {

using ops::NodeError;
using ops::Tensor;

namespace {

class ShapeCall : headrace_shape_call {
public:
  ShapeCall(ops::CoreBuilder &builder, ArrayRef<Tensor> tensors, DictionaryAttr values,
            size_t outputCount)
      : headrace_shape_call{}, builder(builder), tensors(tensors), shapes(outputCount) {
    for (Tensor tensor : tensors) {
      // A function that forgets to check a rank reads zeros.
      std::array<int64_t, dfg::kMaxRank> &sizes = inputSizes.emplace_back();
      llvm::transform(tensor.shape(), sizes.begin(), [&](const auto &x) { return encode(x); });
      arguments.push_back({typeNames.emplace_back(dfg::getTypeName(tensor.type())).c_str(),
                           tensor.rank(), sizes.data(), encode(product(tensor.shape())), nullptr});
    }
    for (NamedAttribute attribute : values) {
      const plugin::PlainValue &value = plainValues.emplace_back(attribute.getValue());
      attributeList.push_back({attribute.getName().data(), value.getCount(), value.ints.data(),
                               value.floats.data(), value.text.c_str()});
    }
    attributeList.emplace_back();
    input_count = std::ssize(arguments);
    inputs = arguments.data();
    output_count = std::ssize(shapes);
    attributes = attributeList.data();
    connect();
  }

  SmallVector<Shape> run(headrace_shape_function function) {
    const char *refusal = function(this);
    if (failure)
      throw NodeError(*failure);
    // The function may have taken a token for a number. With these words, a graph that is being
    // built leaves the node's shapes open until its feeds are known.
    if (refusal)
      throw NodeError(refusal +
                      Twine(symbols.empty() ? "" : " (not all sizes are known at compile time)"));
    SmallVector<Shape> results;
    for (auto [position, shape] : llvm::enumerate(shapes)) {
      if (!shape)
        throw NodeError("its shape function did not set output " + Twine(position));
      results.push_back(*shape);
    }
    return results;
  }

private:
  /// Tokens lie far apart, so that arithmetic on one gives neither another nor a size.
  int64_t encode(const IndexExpr &size) {
    if (size.isConstant())
      return size.getConstantTerm();
    for (const auto &[token, symbol] : symbols)
      if (symbol == size)
        return token;
    auto offset = static_cast<int64_t>(llvm::xxh3_64bits(std::to_string(symbols.size())) >> 3);
    return symbols.emplace_back(INT64_MIN / 2 - offset, size).first;
  }

  IndexExpr decode(int64_t size) const {
    for (const auto &[token, symbol] : symbols)
      if (token == size)
        return symbol;
    if (size >= -dfg::kMaxElements && size <= dfg::kMaxElements)
      return size;
    throw NodeError(symbols.empty()
                        ? "its shape function gave a size of over 2^40"
                        : "its shape function computes with a size that is not known at "
                          "compile time; it must use the functions of its call for that");
  }

  /// No exception may pass through the plugin, so the first is kept for later.
  template <typename Body>
  static int64_t guard(headrace_shape_call *call, const Body &body) {
    auto &self = *static_cast<ShapeCall *>(call);
    try {
      return self.failure ? 0 : self.encode(body(self));
    } catch (const NodeError &error) {
      self.failure = error.what();
      return 0;
    }
  }

  template <auto Operation>
  static int64_t combine(headrace_shape_call *call, int64_t a, int64_t b) {
    return guard(call, [&](ShapeCall &self) {
      return Operation(self.builder, self.decode(a), self.decode(b));
    });
  }

  template <auto Check>
  static void expect(headrace_shape_call *call, int64_t a, int64_t b, const char *message) {
    guard(call, [&](ShapeCall &self) {
      (self.builder.*Check)(self.decode(a), self.decode(b),
                            message ? message : "the sizes do not fit");
      return 0;
    });
  }

  void setOutput(int64_t position, int64_t rank, const int64_t *sizes) {
    if (position < 0 || position >= output_count || rank < 0 || rank > dfg::kMaxRank)
      throw NodeError("its shape function gave rank " + Twine(rank) + " to output " +
                      Twine(position) + " of " + Twine(output_count));
    Shape shape =
        llvm::map_to_vector<4>(ArrayRef(sizes, rank), [&](int64_t size) { return decode(size); });
    if (llvm::none_of(tensors, [&](Tensor input) { return input.shape() == shape; }))
      builder.expectValidShape(shape);
    shapes[position] = shape;
  }

  IndexExpr readSize(int64_t input, int64_t element) {
    Shape sizes = input >= 0 && input < input_count
                      ? builder.toSizes(tensors[input], "input " + Twine(input))
                      : Shape();
    if (element < 0 || element >= std::ssize(sizes))
      throw NodeError("input " + Twine(input) + " has no element " + Twine(element));
    return sizes[element];
  }

  void connect() {
    using Builder = ops::CoreBuilder &;
    using Size = const IndexExpr &;
    add = combine<[](Builder, Size a, Size b) { return a + b; }>;
    subtract = combine<[](Builder, Size a, Size b) { return a - b; }>;
    multiply = combine<[](Builder, Size a, Size b) {
      if (int64_t unused = 0; llvm::MulOverflow(a.getConstantTerm(), b.getConstantTerm(), unused))
        throw NodeError("its shape function gave a size of over 2^40");
      return a * b;
    }>;
    divide = combine<[](Builder core, Size a, Size b) {
      core.expectAtMost(1, b, "its shape function divides by a size that is not positive");
      return core.indices.floorDiv(a, core.indices.max(b, 1));
    }>;
    minimum = combine<[](Builder core, Size a, Size b) { return core.indices.min(a, b); }>;
    maximum = combine<[](Builder core, Size a, Size b) { return core.indices.max(a, b); }>;
    expect_equal = expect<&ops::CoreBuilder::expectEqual>;
    expect_at_most = expect<&ops::CoreBuilder::expectAtMost>;
    read_size = [](headrace_shape_call *call, int64_t input, int64_t element) {
      return guard(call, [&](ShapeCall &self) { return self.readSize(input, element); });
    };
    set_output = [](headrace_shape_call *call, int64_t output, int64_t rank, const int64_t *sizes) {
      guard(call, [&](ShapeCall &self) {
        self.setOutput(output, rank, sizes);
        return 0;
      });
    };
  }

  ops::CoreBuilder &builder;
  ArrayRef<Tensor> tensors;
  std::vector<std::optional<Shape>> shapes;
  std::vector<std::pair<int64_t, IndexExpr>> symbols;
  std::optional<std::string> failure;

  // What the plugin's pointers point to.
  std::vector<headrace_argument> arguments;
  std::vector<headrace_attribute> attributeList;
  std::deque<std::array<int64_t, dfg::kMaxRank>> inputSizes;
  std::deque<std::string> typeNames;
  std::deque<plugin::PlainValue> plainValues;
};

} // namespace

SmallVector<Shape> inferShapes(const KernelOp &op, ops::CoreBuilder &builder,
                               ArrayRef<Tensor> inputs, DictionaryAttr attributes,
                               size_t outputCount) {
  if (op.shapeFunction)
    return ShapeCall(builder, inputs, attributes, outputCount).run(op.shapeFunction);
  if (inputs.empty())
    throw NodeError("expected at least one input");
  return SmallVector<Shape>(outputCount, inputs.front().shape());
}

} // namespace headrace::plugins
