#include "KernelOp.h"
#include "headrace/Dialect/Plugin/IR/Plugin.h"
#include "headrace/OpLibrary/Passes.h"
#include "mlir/IR/TypeUtilities.h"

namespace headrace {

#define GEN_PASS_DEF_SELECTPLUGINKERNELS
#include "headrace/OpLibrary/Passes.h.inc"

/// The call may have been read from a file, so it is checked again, and a symbol that it names is
/// never taken on trust.
static void selectKernel(plugin::CallOp call, StringRef device) {
  const plugins::KernelOp *op = plugins::findKernelOp(call.getOpType());
  if (!op)
    throw ops::NodeError("no plugin that has this op is loaded");
  auto getElements = [](ValueRange tensors) {
    return llvm::map_to_vector(tensors, [](Value x) { return getElementTypeOrSelf(x); });
  };
  DictionaryAttr attributes = op->schema.bind(call.getOpAttrs(), getElements(call.getInputs()));
  if (plugins::getElementTypes(op->schema.outputs, attributes) != getElements(call.getResults()))
    throw ops::NodeError("its results do not have the types that the plugin declares");
  call.setOpAttrsAttr(attributes);
  call.setSymbol(op->findKernel(attributes, device).symbol);
  call.setErrorsAttr(Builder(call).getStrArrayAttr(llvm::to_vector_of<StringRef>(op->errors)));
}

namespace {

struct SelectPluginKernels : impl::SelectPluginKernelsBase<SelectPluginKernels> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk([&](plugin::CallOp call) {
      try {
        selectKernel(call, device);
        return WalkResult::advance();
      } catch (const ops::NodeError &error) {
        SmallVector<StringRef> nodes = dfg::getNodeNames(call.getLoc());
        emitError(call.getLoc(), nodes.empty() ? "a call" : "node '" + nodes.front().str() + "'")
            << " (" << call.getOpType() << "): " << error.what();
        signalPassFailure();
        return WalkResult::interrupt();
      }
    });
  }
};

} // namespace
} // namespace headrace
