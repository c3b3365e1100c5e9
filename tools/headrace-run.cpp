#include "SharedFlags.h"
#include "llvm/Support/InitLLVM.h"

using namespace headrace;

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  SharedFlags shared;
  cl::list<std::string> inputs("input", cl::value_desc("NAME=FILE.npy"),
                               cl::desc("A tensor to feed"));
  cl::list<std::string> outputs(
      "output", cl::value_desc("NAME[=FILE.npy]"),
      cl::desc("A tensor to compute, and where to save it (default: those that nothing consumes)"));
  cl::opt<int> threads("threads", cl::value_desc("N"),
                       cl::desc("Threads to use (default: one for each processor)"));
  cl::opt<bool> benchmark("benchmark", cl::desc("Print the time of a run"));
  cl::opt<bool> profile("profile",
                        cl::desc("Print the time of each kernel, with its source nodes"));
  cl::opt<std::string> trace("trace", cl::value_desc("FILE.json"),
                             cl::desc("Write the timeline of a run, for Perfetto"));
  cl::ParseCommandLineOptions(
      argc, argv,
      "Compiles a model (SavedModel, .pb, .pbtxt, .meta, .onnx or .mlir) for the given inputs, or "
      "loads a compiled .so, and runs it.\n\n"
      "  headrace-run kws.pb --input Mfcc=in.npy --output scores=out.npy --benchmark\n");

  RunCommand command;
  shared.fill(command);
  command.inputs = inputs;
  command.outputs = outputs;
  command.threads = threads;
  command.benchmark = benchmark;
  command.profile = profile;
  command.tracePath = trace;
  return execute(command);
}
