#include "Families.h"
#include "headrace/OpLibrary/Regions.h"

namespace headrace::ops::onnx {

using Tensors = SmallVector<Tensor, 2>;

namespace {

/// One direction of a recurrent layer.
class Cell {
public:
  Cell(Node &n, int64_t direction, int64_t directions, int64_t gates, ArrayRef<StringRef> defaults)
      : n(n), direction(direction), directions(directions),
        size(n[2].withRank(3, "recurrent weights").dim(2)), width(size * gates),
        recurrent(take(2, {width, size}, "recurrent weights")) {
    chooseActivations(defaults);
    Tensor both = take(3, width * 2, "biases");
    inputBias = sliceAxis(both, 0, 0, width);
    stateBias = sliceAxis(both, 0, width, width);
  }

  /// This direction's part of an input, or zeros if that is left out.
  Tensor take(size_t position, Shape shape, StringRef role, bool hasBatchFirst = false) const {
    Tensor all = findInput(n, position);
    if (!all)
      return full(n.builder, widen(n[0]).type(), shape, 0);
    shape.insert(shape.begin(), directions);
    all = expectShape(hasBatchFirst ? moveAxis(all, 1, 0) : all, shape, role);
    return widen(squeeze(sliceAxis(all, 0, direction, 1), 0));
  }
  Tensor take(size_t position, const IndexExpr &length, StringRef role) const {
    return take(position, Shape{length}, role);
  }

  Tensor gate(Tensor x, int64_t first, int64_t count = 1, int64_t axis = -1) const {
    return sliceAxis(x, axis, size * first, size * count);
  }

  Tensor activate(size_t which, Tensor x, bool clips = true) const {
    if (clips && isGiven(n, "clip"))
      x = maximum(minimum(x, n.getFloat("clip")), -n.getFloat("clip"));
    return apply(n, activations[which].first, x, activations[which].second);
  }

  Node &n;
  int64_t direction, directions;
  IndexExpr size, width;
  Tensor recurrent, inputBias, stateBias;

private:
  /// Each activation that has an alpha or a beta takes the next of that list.
  void chooseActivations(ArrayRef<StringRef> defaults) {
    auto getList = [&](StringRef name) {
      auto list = dyn_cast<ArrayAttr>(n.getAttribute(name));
      return list ? list.getValue() : ArrayRef<Attribute>();
    };
    ArrayRef<Attribute> names = getList("activations");
    ArrayRef<Attribute> alphas = getList("activation_alpha"), betas = getList("activation_beta");
    if (!names.empty() && names.size() < defaults.size() * directions)
      throw NodeError("expected " + Twine(defaults.size()) + " activations for each direction");
    static constexpr std::array<StringRef, 9> kKnown{
        "LeakyRelu", "ThresholdedRelu", "Elu",      "HardSigmoid", "Relu",
        "Tanh",      "Sigmoid",         "Softsign", "Softplus"};
    for (size_t i = 0; i < defaults.size() * (direction + 1); ++i) {
      auto stated = names.empty() ? nullptr : dyn_cast<StringAttr>(names[i]);
      StringRef name = stated ? stated.getValue() : defaults[i % defaults.size()];
      const auto *known =
          llvm::find_if(kKnown, [&](StringRef each) { return each.equals_insensitive(name); });
      if (known == kKnown.end())
        throw NodeError("the activation '" + name + "' is not supported");
      NamedAttrList settings;
      if (known <= llvm::find(kKnown, "HardSigmoid") && !alphas.empty())
        settings.append("alpha", alphas.consume_front());
      if (*known == "HardSigmoid" && !betas.empty())
        settings.append("beta", betas.consume_front());
      if (i >= defaults.size() * direction)
        activations.emplace_back((kPrefix + *known).str(), settings);
    }
  }

  SmallVector<std::pair<std::string, NamedAttrList>, 0> activations;
};

/// From the step's share of the gates, which includes the inputs' bias, and the states to the next.
using Step = Tensors (*)(const Cell &, Tensor, ArrayRef<Tensor>);

} // namespace

static Tensors stepPlain(const Cell &cell, Tensor input, ArrayRef<Tensor> states) {
  return {cell.activate(0, input + dot(states[0], cell.recurrent, 1, 1) + cell.stateBias)};
}

static Tensors stepGated(const Cell &cell, Tensor input, ArrayRef<Tensor> states) {
  auto recur = [&](Tensor x, int64_t first, int64_t count) {
    return dot(x, cell.gate(cell.recurrent, first, count, 0), 1, 1) +
           cell.gate(cell.stateBias, first, count);
  };
  bool resetsLast = isSet(cell.n, "linear_before_reset");
  Tensor sums = recur(states[0], 0, resetsLast ? 3 : 2);
  Tensor keep = cell.activate(0, cell.gate(input, 0) + cell.gate(sums, 0));
  Tensor reset = cell.activate(0, cell.gate(input, 1) + cell.gate(sums, 1));
  Tensor recalled = resetsLast ? reset * cell.gate(sums, 2) : recur(reset * states[0], 2, 1);
  return {(1 - keep) * cell.activate(1, cell.gate(input, 2) + recalled) + keep * states[0]};
}

/// The gates are in the order input, output, forget, candidate.
static Tensors stepLongShortTerm(const Cell &cell, Tensor input, ArrayRef<Tensor> states) {
  Tensor sums = input + dot(states[0], cell.recurrent, 1, 1) + cell.stateBias;
  auto open = [&](int64_t which, Tensor memory) {
    Tensor x = cell.gate(sums, which);
    if (findInput(cell.n, 7))
      x = x + memory * cell.gate(cell.take(7, cell.size * 3, "peepholes"), which);
    return cell.activate(0, x);
  };
  Tensor admit = open(0, states[1]);
  Tensor keep = isSet(cell.n, "input_forget") ? 1 - admit : open(2, states[1]);
  Tensor memory = keep * states[1] + admit * cell.activate(1, cell.gate(sums, 3));
  return {open(1, memory) * cell.activate(2, memory, /*clips=*/false), memory};
}

/// Gives the output of each step, and then the last states.
static Edges runDirection(const Cell &cell, Tensor x, bool isBackward, size_t stateCount,
                          Step step) {
  Node &n = cell.n;
  IndexExpr length = x.dim(0);
  Shape shape{x.dim(1), cell.size};
  Tensor inputs = dot(x, cell.take(1, {cell.width, x.dim(2)}, "weights"), 2, 1) + cell.inputBias;
  Tensor lengths = findInput(n, 4);
  if (lengths) {
    lengths = toInt64(expectShape(lengths, shape[0], "lengths"));
    n.builder.assertAll((lengths >= 0) & (lengths <= sizeLike(lengths, length)),
                        "a length is outside [0, " + length.str() + "]");
  }
  Edges carried{full(n.builder, x.type(), {length, shape[0], shape[1]}, 0)};
  for (size_t i = 0; i < stateCount; ++i)
    carried.push_back(cell.take(5 + i, shape, "an initial state", isSet(n, "layout")));
  return repeat(n.builder, length, carried, [&](const IndexExpr &count, ArrayRef<Edge> values) {
    IndexExpr time = isBackward ? length - 1 - count : count;
    Tensors states = llvm::map_to_vector<2>(values.drop_front(),
                                            [&](const Edge &edge) { return n.toTensor(edge); });
    Tensors next = step(cell, squeeze(sliceAxis(inputs, 0, time, 1), 0), states);
    Tensor output = next.front();
    if (lengths) {
      Tensor isLive = broadcastInto(sizeLike(lengths, time) < lengths, 0, shape);
      output = select(isLive, output, 0);
      for (auto [state, old] : llvm::zip(next, states))
        state = select(isLive, state, old);
    }
    Edges results{updateSlice(n.toTensor(values.front()), expandDims(output, 0), {time, 0, 0})};
    results.append(next.begin(), next.end());
    return results;
  });
}

static Outputs runLayer(Node &n, int64_t gates, size_t stateCount, ArrayRef<StringRef> activations,
                        Step step) {
  StringRef way = getChoice(n, "direction", {"forward", "reverse", "bidirectional"});
  bool hasBatchFirst = isSet(n, "layout");
  Tensor x = widen(expectFloats(n[0]).withRank(3, "an input"));
  int64_t directions = way == "bidirectional" ? 2 : 1;
  SmallVector<Tensors> parts(1 + stateCount);
  for (int64_t direction = 0; direction < directions; ++direction) {
    Edges results = runDirection(Cell(n, direction, directions, gates, activations),
                                 hasBatchFirst ? moveAxis(x, 1, 0) : x,
                                 way == "reverse" || direction == 1, stateCount, step);
    for (auto [both, result] : llvm::zip(parts, results))
      both.push_back(expandDims(n.toTensor(result), -3));
  }
  Outputs outputs;
  for (const Tensors &both : parts) {
    Tensor joined = convert(concat(both, -3), n[0].type());
    outputs.push_back(hasBatchFirst ? moveAxis(joined, -2, 0) : joined);
  }
  return outputs;
}

void addRecurrences(Library &library) {
  std::string inputs = "(X, W, R, B?, Lengths?, H?";
  std::string attributes = R"( {activation_alpha, activation_beta, activations, clip, )"
                           R"(direction = "forward", hidden_size, layout = 0)";
  library.add("RNN" + inputs + ") -> (Y, H)" + attributes + "}",
              [](Node &n) { return runLayer(n, 1, 1, {"Tanh"}, stepPlain); });
  library.add("GRU" + inputs + ") -> (Y, H)" + attributes + ", linear_before_reset = 0}",
              [](Node &n) { return runLayer(n, 3, 1, {"Sigmoid", "Tanh"}, stepGated); });
  library.add(
      "LSTM" + inputs + ", C?, P?) -> (Y, H, C)" + attributes + ", input_forget = 0}",
      [](Node &n) { return runLayer(n, 4, 2, {"Sigmoid", "Tanh", "Tanh"}, stepLongShortTerm); });
}

} // namespace headrace::ops::onnx
