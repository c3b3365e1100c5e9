#ifndef HEADRACE_DIALECT_PLUGIN_IR_PLUGIN_H
#define HEADRACE_DIALECT_PLUGIN_IR_PLUGIN_H

#include "headrace/Support/LLVM.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "headrace/Dialect/Plugin/IR/PluginDialect.h.inc"
#define GET_OP_CLASSES
#include "headrace/Dialect/Plugin/IR/PluginOps.h.inc"

namespace headrace::plugin {

/// An attribute as a headrace_attribute shows it. At most one of the fields is filled.
struct PlainValue {
  explicit PlainValue(Attribute value);
  int64_t getCount() const { return std::ssize(ints) + std::ssize(floats) + std::ssize(text); }

  SmallVector<int64_t> ints;
  SmallVector<float> floats;
  std::string text;
};

} // namespace headrace::plugin

#endif
