#include "VectorMath.h"
#include "headrace/Codegen/CPU/Target.h"
#include "headrace/Codegen/Passes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

namespace headrace {

#define GEN_PASS_DEF_EXPANDMATH
#include "headrace/Codegen/Passes.h.inc"

namespace cpu {

static Number extendFloat16(Number x) {
  ImplicitLocOpBuilder &ir = x.getBuilder();
  Number bits = toBits(x).to<arith::ExtUIOp>(ir.getI32Type());
  if (x.getElementType().isBF16())
    return fromBits(bits << 16, ir.getF32Type());
  Number magnitude = bits & 0x7FFF, shifted = magnitude << 13;
  Number subnormal = toBits(magnitude.to<arith::SIToFPOp>(ir.getF32Type()) * 0x1p-24);
  Number normal = select(magnitude < 0x7C00, shifted + (112 << 23), shifted | 0x7F800000);
  Number unsignedBits = select(magnitude < 0x400, subnormal, normal);
  return fromBits(unsignedBits | ((bits & 0x8000) << 16), ir.getF32Type());
}

/// Rounds to nearest, ties to even.
static Number truncateToFloat16(Number x, Type type) {
  auto dropBits = [](Number bits, int count) {
    return (bits + ((bits >> count) & 1) + ((1 << (count - 1)) - 1)) >> count;
  };
  Number bits = toBits(x), result = 0;
  if (type.isBF16()) {
    result = select(isNan(x), 0x7FC0, dropBits(bits, 16));
  } else {
    Number magnitude = abs(x);
    // Beside a half, a float32's last place is that of a subnormal float16.
    Number subnormal = toBits(magnitude + 0.5) - 0x3F000000;
    Number normal = dropBits(toBits(magnitude) - (112 << 23), 13);
    result = select(magnitude < 65520, select(magnitude < 0x1p-14, subnormal, normal), 0x7C00);
    result = select(isNan(x), 0x7E00, result) | ((bits >> 16) & 0x8000);
  }
  return fromBits(result.to<arith::TruncIOp>(x.getBuilder().getI16Type()), type);
}

/// For processors with no instruction that propagates NaN from both sides. A constant needs none.
static Number chooseExtreme(bool isMaximum, Number x, Number y) {
  auto isConstant = [](Number n) {
    Value scalar = n.getValue();
    if (auto broadcast = scalar.getDefiningOp<vector::BroadcastOp>())
      scalar = broadcast.getSource();
    APFloat value(0.0);
    return matchPattern(scalar, m_ConstantFloat(&value)) && !value.isNaN();
  };
  if (isConstant(y))
    std::swap(x, y);
  Number chosen = select(isMaximum ? x > y : x < y, x, y);
  return isConstant(x) ? chosen : select(isNan(x), x, chosen);
}

static std::optional<Number> expandFunction(Operation *op, ArrayRef<Number> x,
                                            const Target &target) {
  StringRef name = op->getName().stripDialect();
  if (!isa<math::ExpOp, math::ExpM1Op, math::LogOp, math::Log1pOp, math::TanhOp, math::SinOp,
           math::CosOp, math::ErfOp, math::ErfcOp, math::Atan2Op, math::PowFOp, arith::RemFOp>(op))
    return std::nullopt;
  if (x[0].getElementType().isF64())
    return callLibm(isa<math::PowFOp>(op) ? "pow" : isa<arith::RemFOp>(op) ? "fmod" : name, x);
  return llvm::TypeSwitch<Operation *, Number>(op)
      .Case([&](math::ExpOp) { return approximateExp(x[0], target.vectorBytes == 64); })
      .Case([&](math::ExpM1Op) { return approximateExpm1(x[0]); })
      .Case([&](math::LogOp) { return approximateLog(x[0]); })
      .Case([&](math::Log1pOp) { return approximateLog1p(x[0]); })
      .Case([&](math::TanhOp) { return approximateTanh(x[0]); })
      .Case([&](math::SinOp) { return approximateSin(x[0], false); })
      .Case([&](math::CosOp) { return approximateSin(x[0], true); })
      .Case([&](math::ErfOp) { return approximateErf(x[0]); })
      .Case([&](math::ErfcOp) { return approximateErfc(x[0]); })
      .Case([&](math::Atan2Op) { return approximateAtan2(x[0], x[1]); })
      .Case([&](math::PowFOp) { return approximatePow(x[0], x[1]); })
      .Default([&](Operation *) { return computeFmod(x[0], x[1]); });
}

/// For processors that have no rounding instruction.
static Number roundByAdding(Operation *op, Number x) {
  double shift = x.getElementType().isF64() ? 0x1p52 : 0x1p23;
  Number magnitude = abs(x);
  Number nearest = copySign(select(magnitude < shift, magnitude + shift - shift, magnitude), x);
  if (isa<math::RoundEvenOp>(op))
    return nearest;
  Number down = select(nearest > x, nearest - 1, nearest);
  Number up = copySign(select(nearest < x, nearest + 1, nearest), x);
  return isa<math::FloorOp>(op) ? down : isa<math::CeilOp>(op) ? up : select(x < 0, up, down);
}

static std::optional<Number> expand(Operation *op, ArrayRef<Number> x, const Target &target) {
  auto needsHelp = [&](Type type) {
    return type.isBF16() || (type.isF16() && !target.convertsFloat16);
  };
  Type result = getElementTypeOrSelf(op->getResult(0));
  if (isa<arith::ExtFOp>(op) && needsHelp(x[0].getElementType()))
    return extendFloat16(x[0]);
  if (isa<arith::TruncFOp>(op) && needsHelp(result))
    return truncateToFloat16(x[0], result);
  if (isa<arith::SelectOp>(op) && (result.isF16() || result.isBF16())) {
    Number onTrue = toBits(x[1]);
    return fromBits(select(x[0], onTrue, toBits(x[2])), result);
  }
  if (isa<math::IPowIOp>(op))
    return raise(x[0], x[1]);
  if (!target.hasMaximum && isa<arith::MaximumFOp, arith::MinimumFOp>(op))
    return chooseExtreme(isa<arith::MaximumFOp>(op), x[0], x[1]);
  if (!target.rounds && isa<math::FloorOp, math::CeilOp, math::RoundEvenOp, math::TruncOp>(op))
    return roundByAdding(op, x[0]);
  return std::nullopt;
}

} // namespace cpu

namespace {

struct ExpandMath : impl::ExpandMathBase<ExpandMath> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<cpu::Target> target = cpu::Target::createFor(getOperation(), triple, cpu);
    if (failed(target))
      return signalPassFailure();
    // The approximations use operations that the processor may lack, so they go first.
    rewrite([&](Operation *op, ArrayRef<cpu::Number> x) {
      return cpu::expandFunction(op, x, *target);
    });
    rewrite([&](Operation *op, ArrayRef<cpu::Number> x) { return cpu::expand(op, x, *target); });
  }

  void
  rewrite(function_ref<std::optional<cpu::Number>(Operation *, ArrayRef<cpu::Number>)> expand) {
    getOperation().walk([&](Operation *op) {
      if (!isa_and_present<arith::ArithDialect, math::MathDialect>(op->getDialect()))
        return;
      ImplicitLocOpBuilder ir(op->getLoc(), op);
      auto operands =
          llvm::map_to_vector(op->getOperands(), [&](Value x) { return cpu::Number(ir, x); });
      if (std::optional<cpu::Number> result = expand(op, operands)) {
        op->getResult(0).replaceAllUsesWith(result->getValue());
        op->erase();
      }
    });
  }
};

} // namespace
} // namespace headrace
