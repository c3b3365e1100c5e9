#ifndef HEADRACE_TOOLS_SHAREDFLAGS_H
#define HEADRACE_TOOLS_SHAREDFLAGS_H

#include "PluginFlag.h"
#include "headrace/Driver/Commands.h"
#include "llvm/Support/CommandLine.h"

namespace headrace {

namespace cl = llvm::cl;

/// The flags of each tool that reads TensorFlow's files.
struct ImportFlags {
  cl::list<std::string> tags{
      "tags", cl::value_desc("TAG[,TAG...]"), cl::CommaSeparated,
      cl::desc("The tags of the SavedModel's graph to read (default: serve)")};
  cl::opt<std::string> checkpoint{"checkpoint", cl::value_desc("PREFIX"),
                                  cl::desc("The checkpoint, or its folder, that holds the "
                                           "variables (default: the one saved with the model)")};

  ImportOptions get() const { return {{tags.begin(), tags.end()}, checkpoint}; }
};

/// The flags that headrace-compile and headrace-run have in common.
struct SharedFlags {
  /// LLVM's own flags would bury the tool's in the help, and could clash with their names.
  struct OnlyOurs {
    OnlyOurs() {
      for (auto &entry : llvm::to_vector(cl::getRegisteredOptions().values()))
        if (!entry->ArgStr.starts_with("help") && entry->ArgStr != "h" &&
            entry->ArgStr != "version")
          entry->removeArgument();
      cl::SetVersionPrinter([](raw_ostream &out) { out << "Headrace " HEADRACE_VERSION "\n"; });
    }
  } onlyOurs;

  cl::opt<std::string> model{cl::Positional, cl::Required, cl::desc("MODEL")};
  cl::list<std::string> signatures{
      "signature", cl::value_desc("KEY"),
      cl::desc("A SavedModel's signature (default: serving_default). When compiling, repeat it for "
               "an object with several entry points")};
  cl::list<std::string> constants{
      "const", cl::value_desc("NAME=VALUE"),
      cl::desc("Fix an input at compile time to a value like 0.5, false, [2,3] or FILE.npy")};
  ImportFlags source;
  PluginFlag plugins;
  cl::opt<std::string> device{"device", cl::value_desc("cpu|cuda"),
                              cl::desc("Where the model runs (default: cpu)")};
  cl::list<std::string> chips{
      "gpu-arch", cl::value_desc("ARCH[,ARCH...]"), cl::CommaSeparated,
      cl::desc(
          "GPUs to generate machine code for (default: sm_80,sm_90, or when running, this one)")};
  cl::opt<std::string> precision{
      "precision", cl::value_desc("float32|tf32"), cl::init("float32"),
      cl::desc("tf32 lets a GPU's tensor cores round the operands of float32 products")};
  cl::list<std::string> cpus{"cpu", cl::value_desc("NAME[,NAME...]"), cl::CommaSeparated,
                             cl::desc("Processors to generate code for, such as "
                                      "x86-64-v4,x86-64-v3 (default: this one)")};
  cl::opt<bool> noWinograd{"no-winograd",
                           cl::desc("Compute all convolutions directly: slower, but rounds less")};

  void fill(Command &command) const {
    command.model = model;
    command.signatures.assign(signatures.begin(), signatures.end());
    command.constants.assign(constants.begin(), constants.end());
    command.source = source.get();
    command.device = device;
    command.precision = precision;
    command.chips.assign(chips.begin(), chips.end());
    command.options.cpus.assign(cpus.begin(), cpus.end());
    command.options.winograd = !noWinograd;
  }
};

} // namespace headrace

#endif
