#include "Kernel.h"

#include "headrace/Dialect/Host/IR/Host.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

namespace headrace::codegen {

bool isDense(ArrayRef<Kernel::Access> accesses, unsigned loop) {
  return llvm::all_of(accesses, [&](const Kernel::Access &access) {
    return access.strides[loop] == 0 || access.strides[loop] == 1;
  });
}

static auto getGenerics(const Stage &stage) {
  return llvm::map_range(llvm::make_filter_range(stage.ops, llvm::IsaPred<linalg::GenericOp>),
                         llvm::CastTo<linalg::GenericOp>);
}

Kernel::Kernel(const Stage &stage) : rowLoops(stage.rowLoops) {
  dest = result = stage.stored;
  insertion = result.getDefiningOp<tensor::InsertSliceOp>();
  if (insertion)
    result = insertion.getSource();
  while (auto op = dest.getDefiningOp<DestinationStyleOpInterface>())
    dest = op.getDpsInits().front();
  loops = host::getShape(result);
  parallelLoops = loops.size();
  origin.assign(parallelLoops, 0);
  limits = loops;

  for (auto op : getGenerics(stage))
    if (op.getNumReductionLoops() > 0 || op->hasAttr(host::kBlockAttr))
      root = op;
  if (root) {
    loops.resize(root.getNumLoops());
    for (auto [input, map] : llvm::zip(root.getInputs(), root.getIndexingMapsArray()))
      for (auto [expr, size] : llvm::zip(map.getResults(), host::getShape(input)))
        if (auto dim = dyn_cast<AffineDimExpr>(expr);
            dim && isReduced(dim.getPosition()) && !size.isUnknown())
          loops[dim.getPosition()] = size;
    findPaddings();
  }
  measure(stage);
  isFixed.assign(loops.size(), true);
  if (getBlock().empty())
    probe();
}

bool Kernel::isContraction() const {
  return reducedAccesses.size() == 2 && linalg::GenericOp(root).getInputs().size() == 2;
}

ArrayRef<int64_t> Kernel::getBlock() const {
  auto sizes = root ? root->getAttrOfType<DenseI64ArrayAttr>(host::kBlockAttr) : nullptr;
  return sizes ? sizes.asArrayRef() : ArrayRef<int64_t>();
}

SmallVector<unsigned> Kernel::getLoops(unsigned begin, unsigned end) const {
  return llvm::filter_to_vector(
      llvm::seq(begin, end), [&](unsigned loop) { return loops[loop] != 1 || findPadding(loop); });
}

IndexExpr Kernel::countSteps(ArrayRef<unsigned> chosen) const {
  return product(llvm::map_to_vector<4>(chosen, [&](unsigned loop) { return loops[loop]; }));
}

void Kernel::findPaddings() {
  auto pad =
      root.getInputs().empty() ? nullptr : root.getInputs()[0].getDefiningOp<tensor::PadOp>();
  if (!pad)
    return;
  for (auto [expr, low, high, size] :
       llvm::zip(root.getIndexingMapsArray()[0].getResults(), pad.getMixedLowPad(),
                 pad.getMixedHighPad(), host::getShape(pad.getSource()))) {
    if (isZeroInteger(low) && isZeroInteger(high))
      continue;
    PaddedAxis axis{0, 0, 0, 0, IndexExpr::parse(low), size};
    for (unsigned loop = 0; loop < loops.size(); ++loop) {
      if (!expr.isFunctionOfDim(loop))
        continue;
      SmallVector<int64_t> unit(loops.size());
      unit[loop] = 1;
      int64_t factor = AffineMap::get(loops.size(), 0, expr).compose(unit).front();
      if (isReduced(loop))
        std::tie(axis.tapLoop, axis.dilation) = std::pair(loop, factor);
      else
        std::tie(axis.positionLoop, axis.stride) = std::pair(loop, factor);
    }
    paddings.push_back(axis);
  }
}

const PaddedAxis *Kernel::findPadding(unsigned loop) const {
  const auto *found = llvm::find_if(paddings, [&](const PaddedAxis &axis) {
    return axis.positionLoop == loop || axis.tapLoop == loop;
  });
  return found == paddings.end() ? nullptr : found;
}

void Kernel::measure(const Stage &stage) {
  widestType = getElementTypeOrSelf(result);
  for (auto generic : getGenerics(stage)) {
    for (Operation &op : *generic.getBody()) {
      for (Type type : op.getOperandTypes())
        if (type.isIntOrFloat() &&
            type.getIntOrFloatBitWidth() > widestType.getIntOrFloatBitWidth())
          widestType = type;
      if (op.getNumResults() == 0 || op.getResult(0).getType().isIndex() ||
          isa<arith::ConstantOp>(op))
        continue;
      bool isSlow = isa<arith::DivFOp, arith::RemFOp, arith::DivSIOp, arith::RemSIOp>(op) ||
                    (isa<math::MathDialect>(op.getDialect()) && !isa<math::AbsFOp>(op));
      bool isInside = root && generic->isBeforeInBlock(root) && root.getInputs().size() == 1;
      if (generic != root)
        (isInside ? reducedCost : otherCost) += isSlow ? 16 : 1;
    }
  }
  reducedCost += root ? 1 : 0;
  // A contraction's vectors have the width of its panels, whatever follows it.
  if (root && root.getInputs().size() == 2)
    widestType = getElementTypeOrSelf(root.getResult(0));
}

void Kernel::store(ElementEmitter &emitter, ArrayRef<Coordinate> at) const {
  Value element = emitter.evaluate(result, at);
  Coordinates where(at);
  if (tensor::InsertSliceOp slice = insertion) {
    for (auto [coordinate, offset, stride] :
         llvm::zip(where, slice.getMixedOffsets(), slice.getMixedStrides())) {
      coordinate.base = coordinate.base * IndexExpr::parse(stride) + IndexExpr::parse(offset);
      coordinate.step = coordinate.step * IndexExpr::parse(stride);
    }
  }
  emitter.store(dest, where, element);
}

/// Evaluates one element in a scratch block, to learn the strides.
void Kernel::probe() {
  Block scratch;
  Location loc = result.getLoc();
  OpBuilder ir(loc.getContext());
  ir.setInsertionPointToEnd(&scratch);
  IndexBuilder indices(ir, loc);
  DenseMap<Value, Value> noAddresses;
  ElementEmitter emitter(ir, indices, loc, noAddresses);
  Coordinates at;
  for (const IndexExpr &size : loops) {
    Value variable = scratch.addArgument(ir.getIndexType(), loc);
    at.emplace_back(size == 1 ? 0 : IndexExpr::variable(variable));
  }

  SmallVector<std::pair<Value, IndexExpr>> offsets;
  emitter.probe = &offsets;
  bool isIndirect = false;
  auto collect = [&](SmallVector<Access, 0> &accesses) {
    // A gather at one index uses no loop's, but its address too is computed in the kernel.
    for (const IndexExpr &offset : llvm::make_second_range(offsets))
      for (const IndexExpr::Term &term : offset.getTerms())
        isIndirect |= llvm::any_of(term.factors, [&](Value factor) {
          return isa<OpResult>(factor) && factor.getParentBlock() == &scratch;
        });
    for (auto &[tensor, offset] : std::exchange(offsets, {}))
      accesses.push_back({tensor, llvm::map_to_vector<4>(scratch.getArguments(), [&](Value loop) {
                            return offset.getCoefficientOf(loop);
                          })});
  };
  ArrayRef<Coordinate> stored = ArrayRef(at).take_front(parallelLoops);
  if (root) {
    Value sum = LLVM::PoisonOp::create(ir, loc, getElementTypeOrSelf(root.getResult(0)));
    emitter.remember(root.getResult(0), stored, emitter.evaluateBody(root, at, sum));
    collect(reducedAccesses);
  }
  store(emitter, stored);
  collect(otherAccesses);

  isFixed = llvm::map_to_vector(scratch.getArguments(), [&](BlockArgument loop) {
    return !loop.use_empty() || findPadding(loop.getArgNumber());
  });
  isLinear = !isIndirect && !llvm::is_contained(isFixed, true);
  scratch.dropAllReferences();
}

void Kernel::mergeLoops() {
  for (unsigned inner = loops.size(); inner-- > 1;) {
    if (loops[inner] == 1 || isFixed[inner])
      continue;
    unsigned first = isReduced(inner) ? parallelLoops : inner >= rowLoops ? rowLoops : 0;
    for (unsigned outer : llvm::reverse(llvm::seq(first, inner))) {
      if (loops[outer] == 1)
        continue;
      auto continues = [&](const Access &access) {
        return access.strides[outer] == access.strides[inner] * loops[inner];
      };
      if (isFixed[outer] || !llvm::all_of(reducedAccesses, continues) ||
          !llvm::all_of(otherAccesses, continues))
        break;
      loops[inner] = loops[inner] * std::exchange(loops[outer], 1);
    }
  }
}

} // namespace headrace::codegen
