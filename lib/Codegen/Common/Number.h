#ifndef HEADRACE_LIB_CODEGEN_COMMON_NUMBER_H
#define HEADRACE_LIB_CODEGEN_COMMON_NUMBER_H

#include "headrace/Support/LLVM.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace headrace::codegen {

/// A scalar or a vector, with operators that create `arith` ops. A plain number beside one takes
/// its type. Integers are signed, except that `>>` shifts zeros in.
class Number {
public:
  Number(ImplicitLocOpBuilder &ir, Value value) : ir(&ir), value(value) {}
  Number(double literal) : literal(literal) {}

  Value getValue() const { return value; }
  Type getElementType() const;
  ImplicitLocOpBuilder &getBuilder() const { return *ir; }
  /// Gives a plain number the type of `other`.
  Number like(const Number &other) const;

  template <typename Op, typename... Args>
  Number make(Args... args) const {
    return {*ir, Op::create(*ir, args...)};
  }
  /// Applies a conversion op that keeps the shape.
  template <typename Op>
  Number to(Type element) const {
    auto vector = dyn_cast<VectorType>(value.getType());
    return make<Op>(vector ? vector.clone(element) : element, value);
  }

private:
  ImplicitLocOpBuilder *ir = nullptr;
  Value value;
  double literal = 0;
};

Number operator+(Number x, Number y);
Number operator-(Number x, Number y);
Number operator*(Number x, Number y);
Number operator/(Number x, Number y);
Number operator&(Number x, Number y);
Number operator|(Number x, Number y);
Number operator<<(Number x, Number y);
Number operator>>(Number x, Number y);
Number operator<(Number x, Number y);
inline Number operator>(Number x, Number y) { return y < x; }
Number equal(Number x, Number y);
Number isNan(Number x);
Number select(Number condition, Number onTrue, Number onFalse);
Number abs(Number x);
Number copySign(Number magnitude, Number sign);
Number multiplyAdd(Number x, Number y, Number z);
/// The integer with the same bits, and back.
Number toBits(Number x);
Number fromBits(Number bits, Type element);
/// For integers, by repeated squaring.
Number raise(Number base, Number exponent);

} // namespace headrace::codegen

#endif
