#include "Families.h"
#include "headrace/OpLibrary/Indexing.h"

namespace headrace::ops::tensorflow {

/// The row and the column of each element of a matrix.
static std::pair<Tensor, Tensor> getCoordinates(CoreBuilder &builder, const IndexExpr &rows,
                                                const IndexExpr &columns) {
  Type type = getPositionType(builder, rows * columns + rows + columns);
  return {iota(builder, type, {rows, columns}, 0), iota(builder, type, {rows, columns}, 1)};
}

static Tensor bandPart(Node &n) {
  Tensor x = expectRankFrom(n[0], 2, "an input");
  auto [row, column] = getCoordinates(n.builder, x.dim(-2), x.dim(-1));
  auto isWithin = [&](Tensor distance, Tensor count, const IndexExpr &size, StringRef name) {
    count = convert(count.withRank(0, name), n.builder.ir.getI64Type());
    n.builder.assertAll(count <= sizeLike(count, size),
                        name + " must be negative or at most " + size.str());
    return (count < 0) | (distance <= convert(count, distance.type()));
  };
  Tensor isKept = isWithin(row - column, n[1], x.dim(-2), "num_lower");
  return select(isKept & isWithin(column - row, n[2], x.dim(-1), "num_upper"), x, 0);
}

namespace {

/// The diagonals `lowest` to `highest` of a matrix. Packed, each is a row of one length, and the
/// highest comes first.
struct Band {
  /// The first versions of the ops have no input `k`, and mean the main diagonal.
  Band(Node &n, size_t position) {
    if (position < n.getEdges().size()) {
      SmallVector<int64_t> k = n.builder.toInts(n[static_cast<int64_t>(position)], "k");
      if (k.empty() || k.size() > 2 || k.front() > k.back())
        throw NodeError("expected one diagonal or an increasing pair for k, got " +
                        toString(toShape(k)));
      std::tie(lowest, highest) = std::pair(k.front(), k.back());
    }
    StringRef align = n.getOpType().ends_with("V3") ? n.getString("align") : "LEFT_LEFT";
    std::tie(upperAlign, lowerAlign) = align.split('_');
    for (StringRef side : {upperAlign, lowerAlign})
      if (side != "LEFT" && side != "RIGHT")
        throw NodeError("align '" + align + "' is not supported");
  }

  int64_t getCount() const { return highest - lowest + 1; }

  /// The shape of the packed diagonals of matrices of `shape`.
  Shape getPackedShape(CoreBuilder &builder, ArrayRef<IndexExpr> shape) const {
    const IndexExpr &rows = shape[shape.size() - 2], &columns = shape.back();
    std::string reason = "a diagonal is outside matrices of shape " + toString(shape);
    if (lowest < 0)
      builder.expectAtMost(1 - lowest, rows, reason);
    if (highest > 0)
      builder.expectAtMost(1 + highest, columns, reason);
    Shape packed(shape.drop_back(2));
    if (getCount() > 1)
      packed.push_back(getCount());
    packed.push_back(builder.indices.min(rows + std::min<int64_t>(highest, 0),
                                         columns - std::max<int64_t>(lowest, 0)));
    return packed;
  }

  static Tensor getLength(Tensor diagonal, ArrayRef<IndexExpr> shape) {
    return minimum(sizeLike(diagonal, shape[shape.size() - 2]) + minimum(diagonal, 0),
                   sizeLike(diagonal, shape.back()) - maximum(diagonal, 0));
  }

  /// Where each diagonal starts in its packed row.
  Tensor getStart(Tensor diagonal, ArrayRef<IndexExpr> shape, const IndexExpr &longest) const {
    Tensor room = sizeLike(diagonal, longest) - getLength(diagonal, shape);
    return select(diagonal >= 0, room * (upperAlign == "RIGHT" ? 1 : 0),
                  room * (lowerAlign == "RIGHT" ? 1 : 0));
  }

  Tensor replace(Tensor x, Tensor packed) const {
    Shape shape = expectRankFrom(x, 2, "an input").shape();
    packed = expectShape(packed, getPackedShape(x.builder(), shape), "diagonals");
    auto [row, column] = getCoordinates(x.builder(), x.dim(-2), x.dim(-1));
    Tensor diagonal = column - row, number = sizeLike(row, highest) - diagonal;
    Tensor place = number * sizeLike(row, packed.dim(-1)) + minimum(row, column) +
                   getStart(diagonal, shape, packed.dim(-1));
    return select((number >= 0) & (number < sizeLike(row, getCount())),
                  gather(collapse(packed, x.rank() - 2, packed.rank()), place, -1), x);
  }

  Tensor extract(Tensor x, Operand padding) const {
    Shape shape = expectRankFrom(x, 2, "an input").shape(),
          packed = getPackedShape(x.builder(), shape);
    Type type = getPositionType(x.builder(), x.dim(-2) * x.dim(-1) * 2);
    Shape grid{getCount(), packed.back()};
    Tensor step = iota(x.builder(), type, grid, 1);
    Tensor diagonal = sizeLike(step, highest) - iota(x.builder(), type, grid, 0);
    step = step - getStart(diagonal, shape, packed.back());
    Tensor place =
        (step - minimum(diagonal, 0)) * sizeLike(step, x.dim(-1)) + step + maximum(diagonal, 0);
    return reshape(select((step >= 0) & (step < getLength(diagonal, shape)),
                          gather(collapse(x, x.rank() - 2, x.rank()), place, -1), padding),
                   packed);
  }

  int64_t lowest = 0, highest = 0;
  StringRef upperAlign, lowerAlign;
};

} // namespace

static Tensor matrixDiag(Node &n) {
  Band band(n, 1);
  IndexBuilder &indices = n.builder.indices;
  IndexExpr length = n[0].dim(-1);
  Shape shape = n[0].shape();
  shape.truncate(n[0].normalize(band.getCount() > 1 ? -2 : -1));
  if (n.getEdges().size() == 1) {
    shape.append(2, length);
    return band.replace(full(n.builder, n[0].type(), shape, 0), n[0]);
  }
  // A size of -1 is the least that fits, and two of them make a square.
  IndexExpr rows = n.builder.toSizes(n[2].withRank(0, "num_rows"), "num_rows").front();
  IndexExpr columns = n.builder.toSizes(n[3].withRank(0, "num_cols"), "num_cols").front();
  IndexExpr leastRows = length - std::min<int64_t>(band.highest, 0);
  IndexExpr leastColumns = length + std::max<int64_t>(band.lowest, 0);
  IndexExpr side = indices.max(leastRows, leastColumns);
  shape.push_back(indices.ifLess(rows, 0, indices.ifLess(columns, 0, side, leastRows), rows));
  shape.push_back(indices.ifLess(columns, 0, indices.ifLess(rows, 0, side, leastColumns), columns));
  n.builder.expectValidShape(shape);
  return band.replace(broadcastTo(n[4].withRank(0, "a padding value"), shape), n[0]);
}

static Tensor diag(Node &n) {
  Shape shape = n[0].shape();
  shape.append(n[0].shape());
  Tensor flat = collapse(n[0], 0, n[0].rank());
  auto [row, column] = getCoordinates(n.builder, flat.dim(0), flat.dim(0));
  return reshape(select(equal(row, column), flat, 0), shape);
}

static Tensor diagPart(Node &n) {
  Shape half(ArrayRef(n[0].shape()).take_front(n[0].rank() / 2)), whole = half;
  whole.append(half);
  Tensor flat = collapse(expectShape(n[0], whole, "an input"), 0, n[0].rank());
  return reshape(sliceAxis(flat, 0, 0, product(half), product(half) + 1), half);
}

void addMatrices(Registry &registry) {
  registry.add("MatrixBandPart(T, Tindex, Tindex) -> T", bandPart);
  registry.add("Diag(T) -> T", diag);
  registry.add("DiagPart(T) -> T", diagPart);
  std::string align = R"( -> T {align = "RIGHT_LEFT"})";
  registry.add("MatrixDiag(T) -> T", matrixDiag);
  registry.add("MatrixDiagV2|MatrixDiagV3(T, int32, int32, int32, T)" + align, matrixDiag);
  registry.add("MatrixDiagPart(T) -> T", [](Node &n) { return Band(n, 1).extract(n[0], 0); });
  registry.add("MatrixDiagPartV2|MatrixDiagPartV3(T, int32, T)" + align, [](Node &n) {
    return Band(n, 1).extract(n[0], n[2].withRank(0, "a padding value"));
  });
  auto setDiag = [](Node &n) { return Band(n, 2).replace(n[0], n[1]); };
  registry.add("MatrixSetDiag(T, T) -> T", setDiag);
  registry.add("MatrixSetDiagV2|MatrixSetDiagV3(T, T, int32)" + align, setDiag);
}

} // namespace headrace::ops::tensorflow
