#ifndef HEADRACE_LIB_DRIVER_INSPECTION_KERNELCOST_H
#define HEADRACE_LIB_DRIVER_INSPECTION_KERNELCOST_H

#include "headrace/Dialect/Host/IR/Host.h"

namespace headrace {

/// The sizes that a function computes from its arguments. What is not known is a NaN.
class SizeValues {
public:
  SizeValues(func::FuncOp function, ArrayRef<double> arguments);

  double get(Value size) const { return values.lookup_or(size, NAN); }
  SmallVector<double> getShape(Value tensor) const;

private:
  double compute(Operation *op) const;

  DenseMap<Value, double> values;
};

struct KernelCost {
  static KernelCost of(host::LaunchOp launch, const SizeValues &sizes, SymbolTable &kernels);

  double flops = 0;
  /// For each argument and then the destination: the tensor's shape, and how many of its elements
  /// the kernel reads or writes.
  SmallVector<SmallVector<double>> shapes;
  SmallVector<double> touched;
};

double countElements(ArrayRef<double> shape);

} // namespace headrace

#endif
