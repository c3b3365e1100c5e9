#ifndef HEADRACE_LIB_CODEGEN_COMMON_GLOBALS_H
#define HEADRACE_LIB_CODEGEN_COMMON_GLOBALS_H

#include "SupportCalls.h"
#include "headrace-c/abi.h"
#include "headrace/Dialect/DFG/IR/DFG.h"
#include "headrace/Dialect/Host/IR/Host.h"
#include "headrace/Evaluator/Array.h"

namespace headrace::codegen {

/// What the functions of a module share: constant data and the numbers of the faults.
class Globals {
public:
  explicit Globals(ModuleOp module) : module(module), symbols(module) {
    if (auto declared = module->getAttrOfType<DictionaryAttr>(dfg::kVariablesAttr))
      for (NamedAttribute variable : declared)
        variables.try_emplace(variable.getName(), variables.size(), variable.getValue());
    // The code for another processor has given these their numbers.
    if (auto known = module->getAttrOfType<ArrayAttr>(host::kFaultsAttr))
      for (Attribute message : known)
        getNumber(message);
  }

  Value getData(OpBuilder &ir, Location loc, Attribute value) {
    LLVM::GlobalOp &global = globals[value];
    if (!global) {
      auto [bytes, size] = toBytes(value);
      auto end = OpBuilder::atBlockEnd(module.getBody());
      global = LLVM::GlobalOp::create(end, loc, LLVM::LLVMArrayType::get(ir.getI8Type(), size),
                                      /*isConstant=*/true, LLVM::Linkage::Private,
                                      "data." + std::to_string(globals.size()), bytes,
                                      isa<StringAttr>(value) ? 1 : HEADRACE_ALIGNMENT);
      global.setUnnamedAddr(LLVM::UnnamedAddr::Global);
    }
    return LLVM::AddressOfOp::create(ir, loc, global);
  }

  /// On a GPU, the runtime keeps a copy of each constant under its number.
  Value getTensor(OpBuilder &ir, Location loc, Value context, Attribute value) {
    Value address = getData(ir, loc, value);
    if (!isOnDevice())
      return address;
    auto word = [&](size_t number) -> Value {
      return arith::ConstantIntOp::create(ir, loc, static_cast<int64_t>(number), 64);
    };
    Value number = word(constants.try_emplace(value, constants.size()).first->second);
    Value bytes = word(cast<LLVM::LLVMArrayType>(globals.lookup(value).getType()).getNumElements());
    return callExternal(ir, loc, module, "headrace.device_constant", address.getType(),
                        {context, number, address, bytes});
  }

  bool isOnDevice() const { return module->hasAttr(host::kDeviceKernelsAttr); }

  int64_t getStatus(Location loc, StringRef reason) {
    SmallVector<StringRef> nodes = dfg::getNodeNames(loc);
    std::string prefix = nodes.empty() ? "" : ("node '" + nodes.front() + "': ").str();
    return getNumber(StringAttr::get(module.getContext(), prefix + reason));
  }

  ArrayAttr getFaults() const {
    return ArrayAttr::get(module->getContext(), llvm::to_vector(faults.keys()));
  }

  ModuleOp module;
  SymbolTable symbols;
  /// Each variable's number, and its initial value or its type.
  DenseMap<Attribute, std::pair<int64_t, Attribute>> variables;

private:
  int64_t getNumber(Attribute message) {
    return faults.insert({message, HEADRACE_FIRST_FAULT + faults.size()}).first->second;
  }

  /// Weights stay raw bytes, which LLVM neither parses nor looks into.
  static std::pair<Attribute, size_t> toBytes(Attribute value) {
    Builder builder(value.getContext());
    if (auto text = dyn_cast<StringAttr>(value))
      return {builder.getStringAttr(text.str() + '\0'), text.size() + 1};
    if (auto resource = dyn_cast<DenseResourceElementsAttr>(value)) {
      auto type = RankedTensorType::get(std::ssize(resource.getData()), builder.getI8Type());
      return {DenseResourceElementsAttr::get(type, resource.getRawHandle()),
              resource.getData().size()};
    }
    Array array = Array::fromAttribute(cast<ElementsAttr>(value));
    return {builder.getStringAttr(StringRef(array.data(), array.getBytes().size())),
            array.getBytes().size()};
  }

  DenseMap<Attribute, LLVM::GlobalOp> globals;
  DenseMap<Attribute, size_t> constants;
  llvm::MapVector<Attribute, int64_t> faults;
};

} // namespace headrace::codegen

#endif
