#ifndef HEADRACE_DRIVER_COMMANDS_H
#define HEADRACE_DRIVER_COMMANDS_H

#include "headrace/Driver/Compiler.h"

namespace headrace {

/// What headrace-compile and headrace-run share. The lists are spelled as on the command line.
struct Command {
  /// No device means the CPU, or for a compiled library, its own.
  std::string model, device;
  std::vector<std::string> signatures, inputs, outputs, constants;
  ImportOptions source;
  CompileOptions options;
  std::string precision = "float32";
  std::vector<std::string> chips;
};

struct CompileCommand : Command {
  std::string outputPath, depfilePath;
  /// Describes the model instead of compiling it.
  bool list = false;
  /// The HTML page to write, if any.
  std::string reportPath;
  /// Where to keep each stage's IR. Empty means a folder beside the output.
  std::optional<std::string> tempsFolder;
};

struct RunCommand : Command {
  int threads = 0;
  bool benchmark = false, profile = false;
  /// Where the timeline of a run goes, if anywhere.
  std::string tracePath;
};

// Both print their errors, and return the exit status.
int execute(const CompileCommand &command);
int execute(const RunCommand &command);

} // namespace headrace

#endif
