#include "Number.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

namespace headrace::codegen {

Type Number::getElementType() const { return getElementTypeOrSelf(value); }

Number Number::like(const Number &other) const {
  if (value)
    return *this;
  Type element = other.getElementType();
  TypedAttr constant;
  if (element.isFloat())
    constant = FloatAttr::get(element, literal);
  else
    constant = IntegerAttr::get(
        element,
        APInt(64, static_cast<int64_t>(literal), true).trunc(element.getIntOrFloatBitWidth()));
  if (auto vector = dyn_cast<VectorType>(other.value.getType()))
    constant = DenseElementsAttr::get(vector, Attribute(constant));
  return other.make<arith::ConstantOp>(constant);
}

template <typename FloatOp, typename IntegerOp>
static Number combine(Number x, Number y) {
  x = x.like(y);
  y = y.like(x);
  return x.getElementType().isFloat() ? x.make<FloatOp>(x.getValue(), y.getValue())
                                      : x.make<IntegerOp>(x.getValue(), y.getValue());
}

static Number compare(arith::CmpFPredicate floats, arith::CmpIPredicate integers, Number x,
                      Number y) {
  x = x.like(y);
  y = y.like(x);
  return x.getElementType().isFloat() ? x.make<arith::CmpFOp>(floats, x.getValue(), y.getValue())
                                      : x.make<arith::CmpIOp>(integers, x.getValue(), y.getValue());
}

Number operator+(Number x, Number y) { return combine<arith::AddFOp, arith::AddIOp>(x, y); }
Number operator-(Number x, Number y) { return combine<arith::SubFOp, arith::SubIOp>(x, y); }
Number operator*(Number x, Number y) { return combine<arith::MulFOp, arith::MulIOp>(x, y); }
Number operator/(Number x, Number y) { return combine<arith::DivFOp, arith::DivSIOp>(x, y); }
Number operator&(Number x, Number y) { return combine<arith::AndIOp, arith::AndIOp>(x, y); }
Number operator|(Number x, Number y) { return combine<arith::OrIOp, arith::OrIOp>(x, y); }
Number operator<<(Number x, Number y) { return combine<arith::ShLIOp, arith::ShLIOp>(x, y); }
Number operator>>(Number x, Number y) { return combine<arith::ShRUIOp, arith::ShRUIOp>(x, y); }

Number operator<(Number x, Number y) {
  return compare(arith::CmpFPredicate::OLT, arith::CmpIPredicate::slt, x, y);
}

Number equal(Number x, Number y) {
  return compare(arith::CmpFPredicate::OEQ, arith::CmpIPredicate::eq, x, y);
}

Number isNan(Number x) {
  return compare(arith::CmpFPredicate::UNO, arith::CmpIPredicate::ne, x, x);
}

Number select(Number condition, Number onTrue, Number onFalse) {
  onTrue = onTrue.like(onFalse);
  return condition.make<arith::SelectOp>(condition.getValue(), onTrue.getValue(),
                                         onFalse.like(onTrue).getValue());
}

Number abs(Number x) { return x.make<math::AbsFOp>(x.getValue()); }

Number copySign(Number magnitude, Number sign) {
  return sign.make<math::CopySignOp>(magnitude.like(sign).getValue(), sign.getValue());
}

Number multiplyAdd(Number x, Number y, Number z) {
  Value factor = y.like(x).getValue();
  return x.make<LLVM::FMulAddOp>(x.getValue(), factor, z.like(x).getValue());
}

Number toBits(Number x) {
  return x.to<arith::BitcastOp>(
      x.getBuilder().getIntegerType(x.getElementType().getIntOrFloatBitWidth()));
}

Number fromBits(Number bits, Type element) { return bits.to<arith::BitcastOp>(element); }

Number raise(Number base, Number exponent) {
  ImplicitLocOpBuilder &ir = base.getBuilder();
  auto index = [&](int64_t value) -> Value { return arith::ConstantIndexOp::create(ir, value); };
  std::array bounds{index(0), index(base.getElementType().getIntOrFloatBitWidth()), index(1)};
  std::array start{Number(1).like(base).getValue(), base.getValue(), exponent.getValue()};
  auto step = [&](OpBuilder &, Location, Value, ValueRange state) {
    Number result(ir, state[0]), square(ir, state[1]), rest(ir, state[2]);
    scf::YieldOp::create(ir,
                         ValueRange{select(equal(rest & 1, 0), result, result * square).getValue(),
                                    (square * square).getValue(), (rest >> 1).getValue()});
  };
  return {ir, scf::ForOp::create(ir, bounds[0], bounds[1], bounds[2], start, step).getResult(0)};
}

} // namespace headrace::codegen
