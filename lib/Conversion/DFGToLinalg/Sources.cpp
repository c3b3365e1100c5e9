#include "Lowering.h"

namespace headrace::to_linalg {

static Value lowerConstant(Lowering &lowering, ElementsAttr value) {
  ShapedType type = value.getShapedType().clone(lowerElementType(value.getElementType()));
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(value))
    return lowering.constant(DenseResourceElementsAttr::get(type, resource.getRawHandle()));
  return lowering.constant(cast<DenseElementsAttr>(value).bitcast(type.getElementType()));
}

/// Philox-4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
static Value emitPhilox(Lowering &lowering, uint64_t seed, Value draw, Value streamNumber) {
  OpBuilder &ir = lowering.ir;
  Location loc = lowering.loc;
  Type i32 = ir.getI32Type(), i64 = ir.getI64Type();
  auto number = [&](Type type, uint64_t bits) {
    return lowering.constant(IntegerAttr::get(type, APInt(type.getIntOrFloatBitWidth(), bits)));
  };
  auto halves = [&](Value wide) {
    Value high = arith::ShRUIOp::create(ir, loc, wide, number(i64, 32));
    return std::array<Value, 2>{arith::TruncIOp::create(ir, loc, i32, wide),
                                arith::TruncIOp::create(ir, loc, i32, high)};
  };
  auto multiply = [&](Value word, uint32_t factor) {
    Value wide = arith::ExtUIOp::create(ir, loc, i64, word);
    return halves(arith::MulIOp::create(ir, loc, wide, number(i64, factor)));
  };
  auto mix = [&](Value a, Value b, Value c) -> Value {
    return arith::XOrIOp::create(ir, loc, arith::XOrIOp::create(ir, loc, a, b), c);
  };

  Value position = arith::IndexCastOp::create(ir, loc, i64, lowering.index(0));
  auto block = halves(arith::ShRUIOp::create(ir, loc, position, number(i64, 2)));
  auto stream = halves(streamNumber);
  Value shift = arith::MulIOp::create(ir, loc, draw, number(i64, 0x9E3779B97F4A7C15));
  auto key = halves(arith::AddIOp::create(ir, loc, shift, number(i64, seed)));
  std::array<Value, 4> words{block[0], block[1], stream[0], stream[1]};
  for (int round = 0; round < 10; ++round) {
    auto first = multiply(words[0], 0xD2511F53), second = multiply(words[2], 0xCD9E8D57);
    words = {mix(second[1], words[1], key[0]), second[0], mix(first[1], words[3], key[1]),
             first[0]};
    key = {arith::AddIOp::create(ir, loc, key[0], number(i32, 0x9E3779B9)),
           arith::AddIOp::create(ir, loc, key[1], number(i32, 0xBB67AE85))};
  }

  Value lane = arith::AndIOp::create(ir, loc, halves(position)[0], number(i32, 3));
  Value word = words[0];
  for (unsigned i = 1; i < words.size(); ++i) {
    Value isLane = arith::CmpIOp::create(ir, loc, arith::CmpIPredicate::eq, lane, number(i32, i));
    word = arith::SelectOp::create(ir, loc, isLane, words[i], word);
  }
  return word;
}

static Value lowerRandomBits(Lowering &lowering, dfg::RandomBitsOp op, ArrayRef<IndexExpr> shape) {
  // Each node has a stream of its own. As an operand, it lets their kernels be merged.
  Value stream = lowering.constant(DenseElementsAttr::get(
      RankedTensorType::get({}, lowering.ir.getI64Type()), static_cast<int64_t>(op.getStream())));
  AffineMap scalar = AffineMap::get(1, 0, op.getContext());
  return lowering.map(op.getType().getElementType(), shape, {lowering.get(op.getDraw()), stream},
                      {scalar, scalar},
                      [&](ValueRange x) { return emitPhilox(lowering, op.getSeed(), x[0], x[1]); });
}

static Value lowerFromSizes(Lowering &lowering, dfg::FromSizesOp op, ArrayRef<IndexExpr> shape) {
  OpBuilder &ir = lowering.ir;
  Type element = op.getType().getElementType();
  Value flat = lowering.map(element, product(shape), {}, {}, [&](ValueRange) {
    Value size = op.getElements().front();
    for (auto [i, other] : llvm::drop_begin(llvm::enumerate(op.getElements()))) {
      Value isHere =
          lowering.indices.isEqual(IndexExpr::variable(lowering.index(0)), static_cast<int64_t>(i));
      size = arith::SelectOp::create(ir, lowering.loc, isHere, other, size);
    }
    return arith::IndexCastOp::create(ir, lowering.loc, element, size);
  });
  return lowering.view(flat, shape);
}

Value lowerSource(Lowering &lowering, Operation *op, ArrayRef<IndexExpr> shape) {
  Type element = dfg::getTensorType(op->getResult(0)).getElementType();
  if (TypedAttr repeated = dfg::matchSplat(op->getResult(0)))
    return lowering.splat(repeated, shape);
  if (auto constant = dyn_cast<dfg::ConstantOp>(op))
    return lowerConstant(lowering, constant.getValue());
  if (auto sizes = dyn_cast<dfg::FromSizesOp>(op))
    return lowerFromSizes(lowering, sizes, shape);
  if (isa<dfg::IotaOp>(op))
    return lowering.map(element, shape, {}, {}, [&](ValueRange) {
      bool isShort = shape.front().asConstant().value_or(INT64_MAX) <= INT32_MAX;
      Type counter = lowering.ir.getIntegerType(isShort ? 32 : 64);
      Value index =
          arith::IndexCastOp::create(lowering.ir, lowering.loc, counter, lowering.index(0));
      return emitCast(lowering, index, counter, element);
    });
  if (auto random = dyn_cast<dfg::RandomBitsOp>(op))
    return lowerRandomBits(lowering, random, shape);
  return {};
}

} // namespace headrace::to_linalg
