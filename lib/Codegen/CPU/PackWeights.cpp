#include "RegisterTile.h"
#include "headrace/Codegen/Passes.h"
#include "headrace/Dialect/Host/IR/Host.h"
#include "headrace/Evaluator/Array.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include "mlir/IR/TypeUtilities.h"

namespace headrace {

#define GEN_PASS_DEF_PACKWEIGHTS
#include "headrace/Codegen/Passes.h.inc"

namespace {

/// Moves an operand's column axis into panels: `[outer...][panel][inner...][width]`.
struct Packing {
  SmallVector<unsigned> outerAxes, innerAxes;
  unsigned columnAxis = 0;
  int64_t width = 0;

  Shape getPackedShape(ArrayRef<IndexExpr> shape, IndexBuilder &indices) const {
    Shape packed;
    for (unsigned axis : outerAxes)
      packed.push_back(shape[axis]);
    packed.push_back(indices.ceilDiv(shape[columnAxis], width));
    for (unsigned axis : innerAxes)
      packed.push_back(shape[axis]);
    packed.push_back(width);
    return packed;
  }

  AffineMap getPackedMap(AffineMap map) const {
    SmallVector<AffineExpr> results;
    for (unsigned axis : outerAxes)
      results.push_back(map.getResult(axis));
    results.push_back(map.getResult(columnAxis).floorDiv(width));
    for (unsigned axis : innerAxes)
      results.push_back(map.getResult(axis));
    results.push_back(map.getResult(columnAxis) % width);
    return AffineMap::get(map.getNumDims(), 0, results, map.getContext());
  }

  /// Whether the operand already is a single panel.
  bool movesNothing(ArrayRef<IndexExpr> shape) const {
    return columnAxis + 1 == shape.size() && shape.back() == width &&
           llvm::is_sorted(
               llvm::to_vector_of<unsigned>(llvm::concat<const unsigned>(outerAxes, innerAxes)));
  }

  Array pack(const Array &weights, ArrayRef<int64_t> packedShape) const {
    Array packed(weights.getType().clone(packedShape));
    ArrayRef<int64_t> shape = weights.getShape();
    auto strideOf = [&](unsigned axis) {
      return ShapedType::getNumElements(shape.drop_front(axis + 1));
    };
    auto listOffsets = [&](ArrayRef<unsigned> axes) {
      std::vector<int64_t> offsets{0};
      for (unsigned axis : axes)
        for (int64_t stride = strideOf(axis); int64_t base : std::exchange(offsets, {}))
          for (int64_t i = 0; i < shape[axis]; ++i)
            offsets.push_back(base + i * stride);
      return offsets;
    };
    std::vector<int64_t> innerOffsets = listOffsets(innerAxes);
    int64_t columns = shape[columnAxis], step = strideOf(columnAxis), position = 0;
    for (int64_t outer : listOffsets(outerAxes))
      for (int64_t first = 0; first < columns; first += width)
        for (int64_t inner : innerOffsets) {
          for (int64_t lane = 0; lane < std::min(width, columns - first); ++lane)
            packed.copyElement(position + lane, weights, outer + inner + (first + lane) * step);
          position += width;
        }
    return packed;
  }

  /// The whole panels are plain copies. A last one that is not full takes a kernel of its own.
  Value emitPack(OpBuilder &ir, Location loc, Value operand,
                 ArrayRef<IndexExpr> packedShape) const {
    IndexBuilder indices(ir, loc);
    size_t axis = outerAxes.size();
    IndexExpr whole = indices.floorDiv(host::getShape(operand)[columnAxis], width);
    if (whole == packedShape[axis] || whole == 0)
      return emitPanels(ir, loc, operand, packedShape, 0, whole == 0);
    Value packed = tensor::EmptyOp::create(ir, loc, indices.toFoldResults(packedShape),
                                           getElementTypeOrSelf(operand));
    Shape shape(packedShape), offsets(shape.size(), 0);
    for (bool isLast : {false, true}) {
      offsets[axis] = isLast ? whole : 0;
      shape[axis] = isLast ? packedShape[axis] - whole : whole;
      Value part = emitPanels(ir, loc, operand, shape, offsets[axis], isLast);
      packed = tensor::InsertSliceOp::create(ir, loc, part, packed, indices.toFoldResults(offsets),
                                             indices.toFoldResults(shape),
                                             indices.toFoldResults(Shape(shape.size(), 1)));
    }
    return packed;
  }

  /// The lanes past the last column repeat it; they are never stored.
  Value emitPanels(OpBuilder &ir, Location loc, Value operand, ArrayRef<IndexExpr> packedShape,
                   const IndexExpr &first, bool isPartial) const {
    IndexExpr columns = host::getShape(operand)[columnAxis];
    Value init = tensor::EmptyOp::create(ir, loc, IndexBuilder(ir, loc).toFoldResults(packedShape),
                                         getElementTypeOrSelf(operand));
    auto readElement = [&](OpBuilder &, Location, ValueRange) {
      IndexBuilder indices(ir, loc);
      unsigned loop = 0;
      auto nextIndex = [&]() -> Value { return linalg::IndexOp::create(ir, loc, loop++); };
      SmallVector<Value> at(packedShape.size() - 1);
      for (unsigned axis : outerAxes)
        at[axis] = nextIndex();
      IndexExpr column = (IndexExpr::variable(nextIndex()) + first) * width;
      for (unsigned axis : innerAxes)
        at[axis] = nextIndex();
      column = column + IndexExpr::variable(nextIndex());
      at[columnAxis] = indices.toValue(isPartial ? indices.min(column, columns - 1) : column);
      linalg::YieldOp::create(ir, loc, tensor::ExtractOp::create(ir, loc, operand, at).getResult());
    };
    return linalg::GenericOp::create(
               ir, loc, init.getType(), ValueRange(), init,
               ir.getMultiDimIdentityMap(packedShape.size()),
               SmallVector<utils::IteratorType>(packedShape.size(), utils::IteratorType::parallel),
               readElement)
        .getResult(0);
  }
};

/// How to pack the right operand of `op`, if it is a contraction that gains from it.
std::optional<Packing> choosePacking(linalg::GenericOp op, const cpu::Target &target) {
  if (op.getInputs().size() != 2 || op.getNumReductionLoops() == 0 ||
      op.getNumParallelLoops() == 0 || op->hasAttr(host::kPanelWidthAttr))
    return std::nullopt;
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  unsigned column = op.getNumParallelLoops() - 1;
  if (maps[0].isFunctionOfDim(column) || !maps[1].isFunctionOfDim(column) ||
      !maps[1].isProjectedPermutation())
    return std::nullopt;

  Value rhs = op.getInputs()[1];
  Shape rhsShape = host::getShape(rhs), result = host::getShape(op.getResult(0));
  Packing packing;
  IndexExpr depth = 1;
  for (unsigned loop = 0; loop < op.getNumLoops(); ++loop) {
    std::optional<unsigned> axis =
        maps[1].getResultPosition(getAffineDimExpr(loop, op.getContext()));
    if (axis && loop == column)
      packing.columnAxis = *axis;
    else if (axis)
      (loop < column ? packing.outerAxes : packing.innerAxes).push_back(*axis);
    if (axis && loop > column)
      depth = depth * rhsShape[*axis];
  }

  // A tile's rows run along the last dimension, unless the windows are single points.
  IndexExpr allRows = 1, tileRows = 1;
  const IndexExpr &innermost = rhsShape[packing.innerAxes.back()];
  for (unsigned loop = 0; loop < column; ++loop)
    if (!maps[1].isFunctionOfDim(loop) && result[loop] != 1)
      allRows = allRows * (tileRows = result[loop]);
  Value lhs = op.getInputs()[0];
  if (maps[0].isProjectedPermutation() ||
      (!lhs.getDefiningOp<tensor::PadOp>() && product(host::getShape(lhs)) == allRows * depth))
    tileRows = allRows;

  Type element = getElementTypeOrSelf(rhs);
  constexpr int64_t kLarge = 1024;
  int64_t lanes = target.getLanes(element), bytes = element.getIntOrFloatBitWidth() / 8;
  int64_t columns = result[column].asConstant().value_or(kLarge);
  int64_t steps = depth.asConstant().value_or(kLarge);
  if (columns == 1)
    return std::nullopt;
  if (!rhs.getDefiningOp<arith::ConstantOp>()) {
    bool isContiguous = packing.columnAxis + 1 == rhsShape.size();
    if (allRows.asConstant().value_or(kLarge) < (isContiguous ? 64 : 16) ||
        (isContiguous && steps * columns * bytes <= target.l1WayBytes * target.l1Ways))
      return std::nullopt;
  }

  // With very few columns, vectors run along the contraction instead.
  if (columns <= lanes / 4 && innermost.asConstant().value_or(kLarge) >= lanes)
    packing.width = 1;
  else if (columns < lanes)
    packing.width = static_cast<int64_t>(llvm::PowerOf2Ceil(columns));
  else
    packing.width =
        lanes * cpu::chooseTileVectors(target, tileRows, llvm::divideCeil(columns, lanes),
                                       innermost * bytes, steps * target.vectorBytes);
  return packing;
}

struct PackWeights : impl::PackWeightsBase<PackWeights> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<cpu::Target> target = cpu::Target::createFor(getOperation(), triple, cpu);
    if (failed(target))
      return signalPassFailure();
    // Unrolled recurrent layers use the same weights many times.
    DenseMap<std::pair<Value, AffineMap>, Value> packed;
    SmallVector<Operation *> replaced;
    getOperation().walk([&](linalg::GenericOp op) {
      std::optional<Packing> packing = choosePacking(op, *target);
      if (!packing)
        return;
      SmallVector<AffineMap> maps = op.getIndexingMapsArray();
      maps[1] = packing->getPackedMap(maps[1]);
      // An operand from outside a loop is packed once, outside it.
      Value rhs = op.getInputs()[1];
      OpBuilder ir(rhs.getParentBlock()->findAncestorOpInBlock(*op));
      AffineMap layout = packing->getPackedMap(
          ir.getMultiDimIdentityMap(cast<ShapedType>(rhs.getType()).getRank()));
      Value &panels = packed[{rhs, layout}];
      if (!panels) {
        IndexBuilder indices(ir, op.getLoc());
        Shape shape = packing->getPackedShape(host::getShape(rhs), indices);
        if (auto constant = rhs.getDefiningOp<arith::ConstantOp>()) {
          Array weights = Array::fromAttribute(cast<ElementsAttr>(constant.getValue()));
          panels = arith::ConstantOp::create(
              ir, constant.getLoc(), packing->pack(weights, toDimensions(shape)).toAttribute());
        } else if (packing->movesNothing(host::getShape(rhs))) {
          panels = host::ViewOp::create(ir, op.getLoc(),
                                        cast<ShapedType>(rhs.getType()).clone(toDimensions(shape)),
                                        rhs, indices.toDynamicSizes(shape));
        } else {
          panels = packing->emitPack(ir, op.getLoc(), rhs, shape);
        }
      }
      op->setOperand(1, panels);
      op.setIndexingMapsAttr(ir.getAffineMapArrayAttr(maps));
      op->setAttr(host::kPanelWidthAttr, ir.getI64IntegerAttr(packing->width));
      if (rhs.use_empty() && rhs.getDefiningOp<arith::ConstantOp>())
        replaced.push_back(rhs.getDefiningOp());
    });
    for (Operation *constant : replaced)
      constant->erase();
  }
};

} // namespace
} // namespace headrace
