#include "Families.h"
#include "headrace/OpLibrary/Indexing.h"

namespace headrace::ops::tensorflow {

static Shape join(ArrayRef<IndexExpr> front, ArrayRef<IndexExpr> back) {
  return llvm::to_vector_of<IndexExpr, 4>(llvm::concat<const IndexExpr>(front, back));
}

static IndexExpr readSize(Tensor size, const Twine &role) {
  return size.builder().toSizes(reshape(size, {}), role).front();
}

namespace {

/// Indices whose last dimension holds coordinates in the first `depth` dimensions of a tensor.
struct Points {
  Points(Node &n, Tensor indices, ArrayRef<IndexExpr> shape)
      : depth(indices.dim(-1).asDimension()) {
    if (depth < 0 || depth > std::ssize(shape))
      throw NodeError("indices " + toString(indices.shape()) + " do not fit shape " +
                      toString(shape) + ": their last size must be " +
                      (depth < 0 ? "known at compile time" : "at most its rank"));
    Shape outer(ArrayRef(indices.shape()).drop_back());
    sliced = join(outer, shape.drop_front(depth));
    rows = full(n.builder, n.builder.ir.getI64Type(), outer, 0);
    isValid = full(n.builder, n.builder.ir.getI1Type(), outer, 1);
    for (int64_t axis = 0; axis < depth; ++axis) {
      Tensor at = convert(reshape(sliceAxis(indices, -1, axis, 1), outer), rows.type());
      Tensor size = sizeLike(at, shape[axis]);
      isValid = isValid & (at >= 0) & (at < size);
      rows = axis == 0 ? at : rows * size + at;
    }
    StringRef policy = n.has("bad_indices_policy") ? n.getString("bad_indices_policy") : "";
    ignoresBad = policy == "IGNORE";
    if (ignoresBad)
      rows = select(isValid, rows, -1);
    else if (policy.empty() || policy == "DEFAULT" || policy == "ERROR")
      n.builder.assertAll(isValid, "an index is outside shape " + toString(shape));
    else
      throw NodeError("bad_indices_policy '" + policy + "' is not supported");
  }

  Tensor update(std::optional<BinaryKind> kind, Tensor x, Tensor updates) const {
    return reshape(scatter(kind, collapse(x, 0, depth), rows, updates), x.shape());
  }

  int64_t depth;
  /// The shape of the slices that the indices name.
  Shape sliced;
  /// The positions, once those dimensions are merged.
  Tensor rows, isValid;
  bool ignoresBad;
};

} // namespace

static Tensor gatherNd(Node &n) {
  Points points(n, n[1], n[0].shape());
  Tensor flat = collapse(n[0], 0, points.depth);
  if (!points.ignoresBad)
    return gather(flat, points.rows, 0);
  // A spare row keeps every read inside a tensor that may be empty.
  Shape none(flat.rank(), 0), spare = none;
  spare.front() = flat.dim(0).asDimension() > 0 ? 0 : 1;
  flat = pad(flat, 0, none, spare);
  return select(broadcastInto(points.isValid, allAxes(points.isValid), points.sliced),
                gather(flat, points.rows, 0), 0);
}

static Tensor scatterNd(Node &n, std::optional<BinaryKind> kind, Tensor x, Tensor indices,
                        Tensor updates) {
  // A vector of indices names rows.
  if (indices.rank() == 1)
    indices = expandDims(indices, 1);
  if (x.type().isInteger(1) && kind)
    kind = kind == BinaryKind::Min ? BinaryKind::And : BinaryKind::Or;
  return Points(n, indices, x.shape()).update(kind, x, updates);
}

static Tensor filledShape(Tensor sizes, Tensor value) {
  Shape shape = value.builder().toSizes(sizes, "the shape");
  value.builder().expectValidShape(shape);
  return broadcastTo(value.withRank(0, "a default value"), shape);
}

/// Whether each element of a vector stands in `order` to the next.
static Tensor compareNeighbours(dfg::Comparison order, Tensor x) {
  IndexExpr pairs = x.builder().indices.max(x.dim(0) - 1, 0);
  return compare(order, sliceAxis(x, 0, 0, pairs), sliceAxis(x, 0, 1, pairs));
}

static Tensor sparseToDense(Node &n) {
  Tensor dense = filledShape(n[1], n[3]);
  Tensor indices = n[0].rank() == 2 ? n[0] : reshape(n[0], {product(n[0].shape()), 1});
  indices = expectShape(indices, {indices.dim(0), dense.rank()}, "indices");
  Points points(n, indices, dense.shape());
  if (n.getBool("validate_indices"))
    n.builder.assertAll(compareNeighbours(dfg::Comparison::Less, points.rows),
                        "an index is repeated or out of order");
  return points.update(std::nullopt, dense,
                       n[2].rank() == 0 ? broadcastTo(n[2], points.sliced) : n[2]);
}

static Tensor oneHot(Node &n) {
  IndexExpr depth = readSize(n[1].withRank(0, "a depth"), "the depth");
  Tensor indices = expandDims(n[0], n.getInt("axis"));
  if (!indices.type().isInteger(64))
    indices = convert(indices, n.builder.ir.getI32Type());
  int64_t axis = indices.normalize(n.getInt("axis"));
  Shape shape = indices.shape();
  shape[axis] = depth;
  n.builder.expectValidShape(shape);
  return select(equal(indices, iota(n.builder, indices.type(), shape, axis)),
                n[2].withRank(0, "an on_value"), n[3].withRank(0, "an off_value"));
}

/// The shape of `data` after the dimensions that it shares with `ids`.
static Shape getSliceShape(Tensor data, Tensor ids) {
  Shape slice(ArrayRef(data.shape()).drop_front(std::min(ids.rank(), data.rank())));
  expectShape(data, join(ids.shape(), slice), "data");
  return slice;
}

/// What a segment without elements gets: the identity, or the extreme finite number.
static Tensor getEmptySegment(CoreBuilder &builder, BinaryKind kind, Type type) {
  Attribute value = dfg::getIdentity(kind, type);
  if (auto number = dyn_cast<FloatAttr>(value); number && number.getValue().isInfinity())
    value = FloatAttr::get(
        type, APFloat::getLargest(number.getValue().getSemantics(), kind == BinaryKind::Max));
  return builder.constant(DenseElementsAttr::get(RankedTensorType::get({}, type), value));
}

/// Negative ids are dropped.
static Tensor reduceSegments(BinaryKind kind, Tensor data, Tensor ids, const IndexExpr &count,
                             Tensor start) {
  CoreBuilder &builder = data.builder();
  Shape shape = join(count, getSliceShape(data, ids));
  builder.expectValidShape(shape);
  Tensor wide = convert(ids, builder.ir.getI64Type());
  builder.assertAll(wide < sizeLike(wide, count),
                    "a segment id is outside [0, " + count.str() + ")");
  return convert(scatter(kind, broadcastTo(widen(start), shape), ids, widen(data)), data.type());
}

namespace {

/// Segments whose ids increase.
struct SortedSegments {
  /// Without `stated`, the last id tells how many segments there are.
  explicit SortedSegments(Tensor segmentIds, Tensor stated = {})
      : ids(segmentIds.withRank(1, "segment ids")) {
    CoreBuilder &builder = ids.builder();
    builder.assertAll(ids >= 0, "segment ids must not be negative");
    builder.assertAll(compareNeighbours(dfg::Comparison::LessEqual, ids),
                      "segment ids are not increasing");
    count = readSize(stated ? stated : maximum(reduce(BinaryKind::Max, ids, 0), -1) + 1,
                     "the number of segments");
  }

  /// The number of elements in each segment, in a shape that broadcasts with `like`.
  Tensor getSizes(Tensor like) const {
    Tensor ones = full(ids.builder(), ids.builder().ir.getI64Type(), ids.shape(), 1);
    Shape shape(like.rank(), 1);
    shape.front() = count;
    return reshape(scatter(BinaryKind::Add, full(ids.builder(), ones.type(), count, 0), ids, ones),
                   shape);
  }

  /// `name` ends the op's name. An empty segment's extreme is zero.
  Tensor reduceBy(StringRef name, Tensor data) const {
    BinaryKind kind = name == "Max"    ? BinaryKind::Max
                      : name == "Min"  ? BinaryKind::Min
                      : name == "Prod" ? BinaryKind::Mul
                                       : BinaryKind::Add;
    Tensor wide = widen(data);
    Tensor result =
        reduceSegments(kind, wide, ids, count, identityOf(data.builder(), kind, wide.type()));
    if (kind == BinaryKind::Max || kind == BinaryKind::Min) {
      result = select(getSizes(result) > 0, result, 0);
    } else if (name == "Mean" || name == "SqrtN") {
      Tensor sizes = convert(maximum(getSizes(result), 1), wide.type());
      result = result / (name == "Mean" ? sizes : sqrt(sizes));
    }
    return convert(result, data.type());
  }

  Tensor ids;
  IndexExpr count;
};

} // namespace

static Tensor countBins(Tensor values, Tensor size, Tensor weights, bool isBinary) {
  CoreBuilder &builder = values.builder();
  builder.assertAll(values >= 0, "the values must not be negative");
  int64_t batchDims = values.rank() - 1;
  Shape shape = values.shape();
  shape.back() = readSize(size, "the size");
  builder.expectValidShape(shape);
  // No weights are ones. Whether there are any may only show at run time.
  IndexExpr given = product(weights.shape()), needed = product(values.shape());
  Tensor terms = full(builder, weights.type(), values.shape(), 1);
  if (given != 0 && !isBinary) {
    builder.expectEqual(given * (given - needed), 0, "expected no weights, or one for each value");
    Tensor flat = collapse(weights, 0, weights.rank());
    terms = reshape(given == needed ? flat : pad(flat, 1, {0}, needed - given), values.shape());
  }
  return scatter(isBinary ? std::nullopt : std::optional(BinaryKind::Add),
                 full(builder, weights.type(), shape, 0), values, terms, batchDims, batchDims);
}

static Outputs dynamicPartition(Node &n) {
  int64_t count = n.getInt("num_partitions");
  getSliceShape(n[0], n[1]);
  assertInRange(n[1], count);
  Tensor data = collapse(n[0], 0, n[1].rank()), ids = collapse(n[1], 0, n[1].rank());
  Outputs parts;
  for (int64_t part = 0; part < count; ++part)
    parts.push_back(gather(data, findTrue(equal(ids, static_cast<double>(part))), 0));
  return parts;
}

static Tensor dynamicStitch(Node &n) {
  SmallVector<Tensor> inputs = n.getInputs(), indices, pieces;
  for (size_t i = 0, count = inputs.size() / 2; i < count; ++i) {
    getSliceShape(inputs[count + i], inputs[i]);
    indices.push_back(collapse(inputs[i], 0, inputs[i].rank()));
    pieces.push_back(collapse(inputs[count + i], 0, inputs[i].rank()));
  }
  Tensor rows = concat(indices, 0), data = concat(pieces, 0);
  n.builder.assertAll(rows >= 0, "an index is negative");
  Shape shape = data.shape();
  shape.front() = readSize(maximum(reduce(BinaryKind::Max, rows, 0), -1), "the last index") + 1;
  n.builder.expectValidShape(shape);
  return scatter(std::nullopt, full(n.builder, data.type(), shape, 0), rows, data);
}

static Tensor invertPermutation(Node &n) {
  Tensor x = n[0].withRank(1, "a permutation");
  Tensor inverse = scatter(std::nullopt, fullLike(x, -1), x, iota(n.builder, x.type(), x.shape()));
  n.builder.assertAll(inverse >= 0,
                      "an element is repeated or is outside [0, " + x.dim(0).str() + ")");
  return inverse;
}

static void addSegments(Registry &registry) {
  for (const auto &[name, kind] : {std::pair<std::string, BinaryKind>{"Sum", BinaryKind::Add},
                                   {"Prod", BinaryKind::Mul},
                                   {"Min", BinaryKind::Min},
                                   {"Max", BinaryKind::Max}}) {
    registry.add("UnsortedSegment" + name + "(T, Tindices, Tnumsegments) -> T", [kind](Node &n) {
      return reduceSegments(kind, n[0], n[1], readSize(n[2], "num_segments"),
                            getEmptySegment(n.builder, kind, n[0].type()));
    });
  }
  for (std::string name : {"Sum", "Prod", "Min", "Max", "Mean"})
    registry.add("Segment" + name + "(T, Tindices) -> T",
                 [name](Node &n) { return SortedSegments(n[1]).reduceBy(name, n[0]); });
  for (std::string name : {"Sum", "Mean", "SqrtN"}) {
    auto reduceRows = [name](Node &n) {
      assertInRange(n[1], n[0].dim(0));
      return SortedSegments(n[2], n.getEdges().size() > 3 ? n[3] : Tensor())
          .reduceBy(name, gather(n[0], n[1].withRank(1, "indices"), 0));
    };
    registry.add("SparseSegment" + name + "(T, Tidx, Tsegmentids) -> T", reduceRows);
    registry.add("SparseSegment" + name +
                     "WithNumSegments(T, Tidx, Tsegmentids, Tnumsegments) -> T",
                 reduceRows);
  }
}

void addScatters(Registry &registry) {
  registry.add("GatherNd(Tparams, Tindices) -> Tparams", gatherNd);
  registry.add("ScatterNd(Tindices, T, Tindices) -> T", [](Node &n) {
    return scatterNd(n, BinaryKind::Add, filledShape(n[2], n.builder.scalar(0, n[1].type())), n[0],
                     n[1]);
  });
  for (const auto &[name, kind] : {std::pair<std::string, std::optional<BinaryKind>>{"Update", {}},
                                   {"Add", BinaryKind::Add},
                                   {"Sub", BinaryKind::Sub},
                                   {"Min", BinaryKind::Min},
                                   {"Max", BinaryKind::Max}})
    registry.add("TensorScatter" + name + "(T, Tindices, T) -> T",
                 [kind](Node &n) { return scatterNd(n, kind, n[0], n[1], n[2]); });
  addSegments(registry);

  registry.add("SparseToDense(Tindices, Tindices, T, T) -> T {validate_indices = true}",
               sparseToDense);
  registry.add("OneHot(TI, int32, T, T) -> T {axis = -1}", oneHot);
  registry.add("Bincount(int32, int32, T) -> T", [](Node &n) {
    return countBins(collapse(n[0], 0, n[0].rank()), n[1], n[2], false);
  });
  registry.add("DenseBincount(Tidx, Tidx, T) -> T {binary_output = false}", [](Node &n) {
    return countBins(n[0].rank() < 2 ? collapse(n[0], 0, n[0].rank()) : n[0].withRank(2, "values"),
                     n[1], n[2], n.getBool("binary_output"));
  });
  registry.add("DynamicPartition(T, int32) -> num_partitions*T", dynamicPartition);
  registry.add("DynamicStitch|ParallelDynamicStitch(N*int32, N*T) -> T", dynamicStitch);
  registry.add("InvertPermutation(T) -> T", invertPermutation);
}

} // namespace headrace::ops::tensorflow
