// A pass for headrace-opt that removes a model's run-time checks.
#include <headrace/Dialect/DFG/IR/DFG.h>
#include <mlir/IR/PatternMatch.h>
#include <mlir/Pass/Pass.h>
#include <mlir/Tools/Plugins/PassPlugin.h>

using namespace headrace;

namespace {

struct DropAssertions : PassWrapper<DropAssertions, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(DropAssertions)

  StringRef getArgument() const override { return "drop-assertions"; }
  StringRef getDescription() const override { return "Removes each dfg.assert"; }

  void runOnOperation() override {
    // What waited for an assertion now waits for what that waited for.
    getOperation()->walk([](dfg::AssertOp assertion) {
      IRRewriter(assertion).replaceOpWithNewOp<dfg::JoinOp>(assertion, assertion.getAfter());
    });
  }
};

} // namespace

extern "C" PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "DropAssertions", "1",
          [] { PassRegistration<DropAssertions>(); }};
}
