#include "headrace/Dialect/Plugin/IR/Plugin.h"

#include "headrace/Dialect/DFG/IR/DFG.h"

using namespace headrace;
using namespace headrace::plugin;

#include "headrace/Dialect/Plugin/IR/PluginDialect.cpp.inc"
#define GET_OP_CLASSES
#include "headrace/Dialect/Plugin/IR/PluginOps.cpp.inc"

void PluginDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "headrace/Dialect/Plugin/IR/PluginOps.cpp.inc"
      >();
}

LogicalResult CallOp::verify() {
  size_t dynamic = 0;
  for (Value result : getResults())
    dynamic += dfg::getTensorType(result).getNumDynamicDims();
  if (dynamic != getSizes().size())
    return emitOpError("expected ") << dynamic << " dynamic sizes, got " << getSizes().size();
  return success();
}

LogicalResult LaunchOp::verify() {
  size_t tensors = getInputs().size() + getDests().size(), sizes = 0;
  for (Value tensor : getOperands().take_front(tensors))
    sizes += dfg::getTensorType(tensor).getRank();
  if (sizes != getSizes().size() || tensors != getTypes().size())
    return emitOpError("expected ") << sizes << " sizes and " << tensors << " types, got "
                                    << getSizes().size() << " and " << getTypes().size();
  return success();
}

PlainValue::PlainValue(Attribute value) {
  auto list = dyn_cast<ArrayAttr>(value);
  for (Attribute item : list ? list.getValue() : ArrayRef(value))
    llvm::TypeSwitch<Attribute>(item)
        .Case([&](BoolAttr flag) { ints.push_back(flag.getValue()); })
        .Case([&](IntegerAttr number) { ints.push_back(number.getValue().getSExtValue()); })
        .Case([&](FloatAttr number) {
          floats.push_back(static_cast<float>(number.getValueAsDouble()));
        })
        .Case([&](StringAttr string) { text = string.str(); })
        .Case([&](TypeAttr type) { text = dfg::getTypeName(type.getValue()); });
}
