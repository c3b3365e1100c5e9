#include "KeepOutput.h"
#include "SharedFlags.h"
#include "headrace/Driver/Pipelines.h"
#include "headrace/Formats/Dot.h"
#include "headrace/Formats/GraphDef.h"
#include "headrace/Formats/ONNX.h"
#include "mlir/Tools/mlir-translate/MlirTranslateMain.h"
#include "mlir/Tools/mlir-translate/Translation.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/SourceMgr.h"

using namespace headrace;

int main(int argc, char **argv) {
  TranslateToMLIRRegistration importer(
      "import-graphdef", "Read a binary or text GraphDef",
      [](llvm::SourceMgr &sources, MLIRContext *context) -> OwningOpRef<Operation *> {
        return importGraphDef(*sources.getMemoryBuffer(sources.getMainFileID()), context);
      });
  TranslateToMLIRRegistration onnxImporter(
      "import-onnx", "Read an ONNX model",
      [](llvm::SourceMgr &sources, MLIRContext *context) -> OwningOpRef<Operation *> {
        return importOnnx(*sources.getMemoryBuffer(sources.getMainFileID()), context);
      });
  ImportFlags source;
  PluginFlag plugins;
  TranslateToMLIRRegistration savedModelImporter(
      "import-saved-model", "Read a SavedModel, or a .meta file or GraphDef, with its variables",
      [&](llvm::SourceMgr &sources, MLIRContext *context) -> OwningOpRef<Operation *> {
        OwningOpRef<ModuleOp> module = importTensorFlowModel(
            *sources.getMemoryBuffer(sources.getMainFileID()), source.get(), context);
        if (module && failed(restoreVariables(*module)))
          return nullptr;
        return module;
      });
  TranslateFromMLIRRegistration binaryExporter(
      "export-graphdef", "Write a dfg.graph as a binary GraphDef",
      [](ModuleOp module, raw_ostream &out) {
        return exportGraphDef(module, out, /*asText=*/false);
      },
      registerDialects);
  TranslateFromMLIRRegistration textExporter(
      "export-graphdef-text", "Write a dfg.graph as a text GraphDef",
      [](ModuleOp module, raw_ostream &out) {
        return exportGraphDef(module, out, /*asText=*/true);
      },
      registerDialects);
  TranslateRegistration drawer(
      "export-dot", "Draw the IR of any stage for Graphviz",
      [](const std::shared_ptr<llvm::SourceMgr> &sources, raw_ostream &out, MLIRContext *context) {
        DialectRegistry registry;
        registerDialects(registry);
        context->appendDialectRegistry(registry);
        return exportDot(*sources, context, out);
      });
  // MLIR's driver only opens files, so a SavedModel's folder is replaced by the file in it.
  std::vector<std::string> files(argv, argv + argc);
  for (int i = 1; i < argc; ++i)
    if (!llvm::is_contained({"o", "checkpoint", "tags"}, StringRef(argv[i - 1]).ltrim('-')) &&
        llvm::sys::fs::is_directory(argv[i]))
      argv[i] = (files[i] = findModelFile(argv[i])).data();
  return keepOutputUnlessDone({argv, argv + argc}, [&] {
    return mlirTranslateMain(argc, argv, "Converts between model files and the dfg dialect.\n");
  });
}
