#include "Families.h"
#include "headrace/OpLibrary/Lists.h"
#include "headrace/OpLibrary/Regions.h"

namespace headrace::ops::onnx {

namespace {

/// A node that has subgraphs.
struct Caller {
  explicit Caller(Node &n) : n(n), own(n.getEdges()) {
    int64_t count = n.has(kCapturesAttr) ? n.getInt(kCapturesAttr) : 0;
    if (count < 0 || count > std::ssize(own))
      throw NodeError("it has fewer inputs than its subgraphs capture");
    captures = own.take_back(count);
    own = own.drop_back(count);
  }

  Edges call(StringRef attribute, Edges arguments, size_t resultCount) const {
    arguments.append(captures.begin(), captures.end());
    Edges results = n.getEnvironment().call(n.getAttribute(attribute), arguments);
    if (results.size() != resultCount)
      throw NodeError("expected " + Twine(resultCount) + " results from its " + attribute +
                      ", got " + Twine(results.size()));
    return results;
  }

  /// The outputs that come after those for `states`.
  size_t countStacked(size_t states) const {
    size_t outputs = n.getOp().getOutputs().size();
    if (outputs < states)
      throw NodeError("expected an output for each of its " + Twine(states) + " states");
    return outputs - states;
  }

  /// A list learns its type from its first item.
  Edge store(const Edge &list, const IndexExpr &index, const Edge &item) const {
    require(list);
    List typed = std::get<List>(list);
    typed.element = n.toTensor(item).type();
    return setItem(typed, index, n.toTensor(item));
  }

  Node &n;
  ArrayRef<Edge> own, captures;
};

} // namespace

static Tensor stackItems(const Edge &list) {
  require(list);
  return stack(std::get<List>(list));
}

static Outputs branch(Node &n) {
  Caller caller(n);
  size_t count = caller.countStacked(0);
  return buildIf(
      n.builder, convert(toScalar(n[0]), n.builder.ir.getI1Type()).getValue(),
      [&] { return caller.call("then_branch", {}, count); },
      [&] { return caller.call("else_branch", {}, count); });
}

static Outputs loop(Node &n) {
  Caller caller(n);
  if (caller.own.size() < 2)
    throw NodeError("expected inputs for the count and the condition, even if they are left out");
  Tensor limit = findInput(n, 0), condition = findInput(n, 1);
  size_t states = caller.own.size() - 2, stacked = caller.countStacked(states);
  // The step and the condition come first, as in the body's arguments.
  Edges carried{n.builder.scalar(0, n.builder.ir.getI64Type()),
                condition ? toScalar(condition) : n.builder.scalar(1, n.builder.ir.getI1Type())};
  llvm::append_range(carried, caller.own.drop_front(2));
  carried.append(stacked, List{.growsOnWrite = true});

  auto goesOn = [&](ArrayRef<Edge> values) {
    Tensor stated = n.toTensor(values[1]);
    return limit ? stated & (n.toTensor(values[0]) < toScalar(limit)) : stated;
  };
  auto advance = [&](ArrayRef<Edge> values) {
    Tensor step = n.toTensor(values[0]);
    Edges next = caller.call("body", Edges(values.drop_back(stacked)), 1 + states + stacked);
    next.front() = condition ? toScalar(n.toTensor(next.front())) : values[1];
    next.insert(next.begin(), step + 1);
    for (size_t i = 2 + states; i < next.size(); ++i)
      next[i] = caller.store(values[i], toSize(step, "a step"), next[i]);
    return next;
  };
  carried = buildWhile(n.builder, carried, goesOn, advance);
  for (Edge &list : MutableArrayRef(carried).take_back(stacked))
    list = stackItems(list);
  return Edges(llvm::drop_begin(carried, 2));
}

static SmallVector<int64_t> getEach(Node &n, StringRef attribute, size_t count) {
  SmallVector<int64_t> list =
      isGiven(n, attribute) ? n.getInts(attribute) : SmallVector<int64_t>(count);
  if (list.size() != count)
    throw NodeError("expected " + Twine(count) + " entries for " + attribute);
  return list;
}

static Outputs scanRows(Node &n) {
  Caller caller(n);
  int64_t scanned = n.getInt("num_scan_inputs");
  if (getOpset(n) < 9)
    throw NodeError("it is not supported before opset 9");
  if (scanned < 1 || scanned > std::ssize(caller.own))
    throw NodeError("num_scan_inputs is " + Twine(scanned) + ", for " + Twine(caller.own.size()) +
                    " inputs");
  size_t states = caller.own.size() - scanned, stacked = caller.countStacked(states);
  SmallVector<Tensor> sequences;
  for (auto [edge, axis, isBackward] :
       llvm::zip(caller.own.drop_front(states), getEach(n, "scan_input_axes", scanned),
                 getEach(n, "scan_input_directions", scanned))) {
    Tensor rows = moveAxis(n.toTensor(edge), axis, 0);
    sequences.push_back(isBackward != 0 ? reverse(rows, 0) : rows);
    n.builder.expectEqual(rows.dim(0), sequences.front().dim(0), "the sequences differ in length");
  }

  IndexExpr length = sequences.front().dim(0);
  Edges carried(caller.own.take_front(states));
  carried.append(stacked, List{.length = length});
  carried = repeat(n.builder, length, carried, [&](const IndexExpr &step, ArrayRef<Edge> values) {
    Edges arguments(values.take_front(states));
    for (Tensor rows : sequences)
      arguments.push_back(squeeze(sliceAxis(rows, 0, step, 1), 0));
    Edges next = caller.call("body", arguments, values.size());
    for (size_t i = states; i < next.size(); ++i)
      next[i] = caller.store(values[i], step, next[i]);
    return next;
  });
  for (auto [list, axis, isBackward] :
       llvm::zip(llvm::drop_begin(carried, states), getEach(n, "scan_output_axes", stacked),
                 getEach(n, "scan_output_directions", stacked))) {
    Tensor rows = stackItems(list);
    list = moveAxis(isBackward != 0 ? reverse(rows, 0) : rows, 0, axis);
  }
  return carried;
}

void addControlFlow(Library &library) {
  library.add("If(Condition, Captures...) -> Results... {then_branch, else_branch}", branch);
  library.add("Loop(Count, Condition, States...) -> Results... {body}", loop);
  library.add("Scan(X, More...) -> Results... {body, num_scan_inputs, scan_input_axes, "
              "scan_input_directions, scan_output_axes, scan_output_directions}",
              scanRows);
}

} // namespace headrace::ops::onnx
