#include "SharedFlags.h"
#include "llvm/Support/InitLLVM.h"

using namespace headrace;

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  SharedFlags shared;
  cl::opt<std::string> outputPath(
      "o", cl::value_desc("OUT.{o,a,so}"), cl::init("-"),
      cl::desc("The file to write; the header goes beside it, as OUT.h"));
  cl::opt<std::string> depfile(
      "depfile", cl::value_desc("FILE"),
      cl::desc("Also write a rule for Make or Ninja that lists the files which were read"));
  cl::opt<std::string> name(
      "name", cl::value_desc("SYMBOL"),
      cl::desc("The prefix of the functions, as in SYMBOL_run (default: OUT)"));
  cl::list<std::string> inputs("input", cl::value_desc("NAME[=SHAPE]"),
                               cl::desc("A tensor to feed, with a shape like 1x224x224x3 or "
                                        "batch,28,28 (default: the needed placeholders)"));
  cl::list<std::string> outputs(
      "output", cl::value_desc("NAME"),
      cl::desc("A tensor to compute (default: those that nothing consumes)"));
  cl::opt<std::string> target(
      "target", cl::value_desc("TRIPLE"),
      cl::desc("The system to compile for, such as aarch64-linux-gnu (default: this one)"));
  cl::opt<bool> noHeap("no-heap", cl::desc("Never refer to the C library's heap, so that all "
                                           "memory must come from the context"));
  cl::opt<bool> list("list", cl::desc("Print the signatures, inputs, outputs, variables and "
                                      "unsupported ops, and compile nothing"));
  cl::opt<std::string> report(
      "report", cl::value_desc("FILE.html"),
      cl::desc("Write a page on the passes, the kernels and the memory plan"));
  cl::opt<std::string> saveTemps(
      "save-temps", cl::ValueOptional, cl::value_desc("FOLDER"),
      cl::desc("Keep the IR after each pass, without weights (default: in OUT.temps)"));
  cl::opt<Stage> emit(
      "emit", cl::desc("Write an earlier stage as text, to standard output unless -o is given"),
      cl::init(Stage::Object),
      cl::values(clEnumValN(Stage::DFG, "dfg", "The simplified core ops"),
                 clEnumValN(Stage::Linalg, "linalg", "The kernels and the planned host program"),
                 clEnumValN(Stage::LLVM, "llvm", "LLVM IR"),
                 clEnumValN(Stage::Assembly, "asm", "Assembly"),
                 clEnumValN(Stage::PTX, "ptx", "The kernels for a GPU")));
  cl::ParseCommandLineOptions(
      argc, argv,
      "Compiles a model (SavedModel, .pb, .pbtxt, .meta, .onnx or .mlir) to a native object and a "
      "C header.\n\n"
      "  headrace-compile kws.pb --input Mfcc=1x49x10 --output scores -o kws.o\n"
      "  cc app.c kws.o -lm\n");

  CompileCommand command;
  shared.fill(command);
  command.inputs = inputs;
  command.outputs = outputs;
  command.outputPath = outputPath;
  command.depfilePath = depfile;
  command.list = list;
  command.reportPath = report;
  if (saveTemps.getNumOccurrences() > 0)
    command.tempsFolder = saveTemps;
  command.options.name = name;
  command.options.triple = target;
  command.options.usesHeap = !noHeap;
  command.options.stopAt = emit;
  return execute(command);
}
