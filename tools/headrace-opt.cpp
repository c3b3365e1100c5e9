#include "KeepOutput.h"
#include "PluginFlag.h"
#include "headrace/Driver/Pipelines.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

int main(int argc, char **argv) {
  headrace::PluginFlag plugins;
  mlir::DialectRegistry registry;
  headrace::registerDialects(registry);
  headrace::registerPasses();
  mlir::registerTransformsPasses();
  return headrace::keepOutputUnlessDone({argv, argv + argc}, [&] {
    return mlir::MlirOptMain(
        argc, argv,
        "Runs Headrace's passes on MLIR.\n\n"
        "  headrace-translate --import-graphdef m.pb | headrace-opt --dfg-prune --dfg-optimize\n",
        registry);
  });
}
