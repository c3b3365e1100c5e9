#include "Families.h"

namespace headrace::ops::onnx {

static Shape getSizes(Node &n, StringRef name, size_t position, size_t count) {
  std::optional<Shape> sizes = findSizes(n, name, position);
  if (!sizes || sizes->size() != count)
    throw NodeError("expected " + Twine(count) + " entries for " + name);
  return *sizes;
}

static Tensor sliceRanges(Node &n) {
  Tensor x = n[0], given = findInput(n, 4);
  Shape starts = findSizes(n, "starts", 1).value_or(Shape());
  Shape ends = getSizes(n, "ends", 2, starts.size());
  SmallVector<int64_t> axes =
      findAxes(n, 3, x.rank()).value_or(llvm::to_vector(llvm::seq(std::ssize(starts))));
  SmallVector<int64_t> steps =
      given ? n.builder.toInts(given, "the steps") : SmallVector<int64_t>(axes.size(), 1);
  if (axes.size() != starts.size() || steps.size() != starts.size())
    throw NodeError("expected as many axes and steps as starts");

  Shape begin(x.rank(), 0), end = begin, strides(x.rank(), 1);
  int64_t isOpen = -1;
  for (auto [spelled, start, stop, step] : llvm::zip(axes, starts, ends, steps)) {
    int64_t axis = x.normalize(spelled);
    // Unlike Python's, a backward slice that starts before the first element takes that one.
    begin[axis] = step < 0 && start != -1 ? n.builder.indices.max(start, -x.dim(axis)) : start;
    end[axis] = stop;
    strides[axis] = step;
    if (step < 0 || stop.asConstant().value_or(0) < dfg::kMaxElements)
      isOpen &= ~(int64_t{1} << axis);
  }
  return apply(
      n, "StridedSlice",
      {x, toVector(n.builder, begin), toVector(n.builder, end), toVector(n.builder, strides)},
      {{"end_mask", n.builder.ir.getI64IntegerAttr(isOpen)}});
}

static Outputs split(Node &n) {
  auto count = static_cast<int64_t>(n.getOp().getOutputs().size());
  if (isGiven(n, "num_outputs") && n.getInt("num_outputs") != count)
    throw NodeError("num_outputs is " + Twine(n.getInt("num_outputs")) + ", but it has " +
                    Twine(count) + " outputs");
  IndexExpr total = n[0].dim(n.getInt("axis"));
  Shape sizes = findSizes(n, "split", 1).value_or(Shape());
  if (sizes.empty() && count > 0) {
    sizes.assign(count, n.builder.indices.ceilDiv(total, count));
    sizes.back() = total - sizes.front() * (count - 1);
  }
  for (const IndexExpr &size : sizes)
    n.builder.expectAtMost(0, size, "a part of " + total.str() + " elements is negative");
  return applyAll(n, "SplitV",
                  {n[0], toVector(n.builder, sizes), toVector(n.builder, {n.getInt("axis")})},
                  {{"num_split", n.builder.ir.getI64IntegerAttr(count)}});
}

/// Reads beyond the ends of one axis, from the edge, the mirror image or the other end.
static Tensor extend(Tensor x, int64_t axis, const IndexExpr &low, const IndexExpr &high,
                     StringRef mode) {
  CoreBuilder &builder = x.builder();
  IndexExpr size = x.dim(axis), total = low + size + high;
  builder.expectAtMost(builder.indices.min(total, 1), size, "cannot extend an empty axis");
  Tensor at = positions(builder, total);
  at = at - sizeLike(at, low);
  if (mode == "edge")
    return gather(x, at, axis);
  Tensor period = maximum(sizeLike(at, mode == "wrap" ? size : size * 2 - 2), 1);
  at = (at % period + period) % period;
  return gather(x, mode == "wrap" ? at : minimum(at, period - at), axis);
}

/// A negative amount crops.
static Tensor padOrCrop(Tensor x, Shape low, Shape high, Operand value, StringRef mode) {
  CoreBuilder &builder = x.builder();
  Shape offsets, sizes;
  for (auto [before, after, size] : llvm::zip(low, high, x.shape())) {
    for (const IndexExpr &amount : {before, after}) {
      builder.expectAtMost(-dfg::kMaxElements, amount, "a padding is below -2^40");
      builder.expectAtMost(amount, dfg::kMaxElements, "a padding is over 2^40");
    }
    IndexExpr front = builder.clampAtZero(before) - before,
              back = builder.clampAtZero(after) - after;
    if (front + back != 0)
      builder.expectAtMost(front + back, size,
                           "cannot crop more than the " + size.str() + " elements of an axis");
    offsets.push_back(front);
    sizes.push_back(size - front - back);
    before = builder.clampAtZero(before);
    after = builder.clampAtZero(after);
  }
  x = slice(x, offsets, sizes);
  if (mode == "constant")
    x = pad(x, value, low, high);
  for (int64_t axis : allAxes(x))
    if (mode != "constant" && low[axis] + high[axis] != 0)
      x = extend(x, axis, low[axis], high[axis], mode);
  builder.expectValidShape(x.shape());
  return x;
}

static Tensor padAxes(Node &n) {
  Tensor x = n[0], value = findInput(n, 2);
  SmallVector<int64_t> axes = findAxes(n, 3, x.rank()).value_or(allAxes(x));
  Shape amounts = getSizes(n, "pads", 1, 2 * axes.size()), low(x.rank(), 0), high = low;
  for (auto [i, axis] : llvm::enumerate(axes))
    std::tie(low[axis], high[axis]) = std::pair(amounts[i], amounts[axes.size() + i]);
  bool hasValue = value && product(value.shape()) != 0;
  return padOrCrop(x, low, high, hasValue ? Operand(toScalar(value)) : Operand(n.getFloat("value")),
                   getChoice(n, "mode", {"constant", "reflect", "edge", "wrap"}));
}

static Tensor centerInShape(Node &n) {
  Tensor x = n[0];
  IndexBuilder &indices = n.builder.indices;
  SmallVector<int64_t> axes = findAxes(n, 2, x.rank()).value_or(allAxes(x));
  Shape low(x.rank(), 0), high = low;
  for (auto [axis, size] : llvm::zip(axes, getSizes(n, "shape", 1, axes.size()))) {
    IndexExpr added = size - x.dim(axis);
    low[axis] = indices.ifLess(added, 0, indices.ceilDiv(added, 2), indices.floorDiv(added, 2));
    high[axis] = added - low[axis];
  }
  return padOrCrop(x, low, high, 0, "constant");
}

static Tensor moveBlocks(Node &n, StringRef op, Tensor channelsLast) {
  if (n.getInt("blocksize") == 1)
    return n[0].withRank(4, "an input");
  return moveAxis(apply(n, op, channelsLast, {{"block_size", n.getAttribute("blocksize")}}), -1, 1);
}

static Tensor depthToSpace(Node &n) {
  Tensor x = moveAxis(n[0].withRank(4, "an input"), 1, -1);
  int64_t block = std::clamp<int64_t>(n.getInt("blocksize"), 1, INT32_MAX);
  if (getChoice(n, "mode", {"DCR", "CRD"}) == "CRD") {
    IndexExpr channels = n.builder.indices.floorDiv(x.dim(3), block * block);
    x = collapse(
        moveAxis(reshape(x, {x.dim(0), x.dim(1), x.dim(2), channels, block * block}), 3, 4), 3, 5);
  }
  return moveBlocks(n, "DepthToSpace", x);
}

static Tensor keepTriangle(Node &n) {
  Tensor x = expectRankFrom(n[0], 2, "an input"), k = findInput(n, 1);
  Tensor diagonal =
      positions(n.builder, x.shape(), x.rank() - 1) - positions(n.builder, x.shape(), x.rank() - 2);
  Operand limit = k ? Operand(toScalar(k)) : Operand(0);
  return select(isSet(n, "upper") ? diagonal >= limit : diagonal <= limit, x, 0);
}

void addRearrangements(Library &library) {
  library.add("Transpose(X) -> Y {perm}", [](Node &n) {
    SmallVector<int64_t> axes = allAxes(n[0]);
    return transpose(n[0],
                     isGiven(n, "perm") ? n.getInts("perm") : llvm::to_vector(llvm::reverse(axes)));
  });
  library.add("Concat(X, More...) -> Y {axis}",
              [](Node &n) { return concat(n.getInputs(), n.getInt("axis")); });
  library.add("Split(X, Sizes?) -> Parts... {axis = 0, num_outputs, split}", split);
  library.add("Slice(X, Starts?, Ends?, Axes?, Steps?) -> Y {axes, ends, starts}", sliceRanges);
  library.add(R"(Pad(X, Pads?, Value?, Axes?) -> Y {mode = "constant", pads, value = 0.0 : f32})",
              padAxes);
  library.add("CenterCropPad(X, Shape) -> Y {axes}", centerInShape);
  library.add("Tile(X, Repeats) -> Y", [](Node &n) { return apply(n, "Tile", n.getInputs()); });
  library.add(R"(DepthToSpace(X) -> Y {blocksize, mode = "DCR"})", depthToSpace);
  library.add("SpaceToDepth(X) -> Y {blocksize}",
              [](Node &n) { return moveBlocks(n, "SpaceToDepth", moveAxis(n[0], 1, -1)); });
  library.add("Trilu(X, K?) -> Y {upper = 1}", keepTriangle);
  library.add("ReverseSequence(X, Lengths) -> Y {batch_axis = 1, time_axis = 0}", [](Node &n) {
    return apply(
        n, "ReverseSequence", n.getInputs(),
        {{"batch_dim", n.getAttribute("batch_axis")}, {"seq_dim", n.getAttribute("time_axis")}});
  });
}

} // namespace headrace::ops::onnx
