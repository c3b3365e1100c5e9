// The libraries that have added ops to this process. See headrace-c/plugin.h and headrace/Plugin.h
// for their side. Any thread may call these functions.
#ifndef HEADRACE_OPLIBRARY_PLUGINS_H
#define HEADRACE_OPLIBRARY_PLUGINS_H

#include "headrace/Support/LLVM.h"

#include <map>

namespace headrace::plugins {

/// What a caller must know of an op to use it.
struct OpSummary {
  struct Port {
    std::string name;
    /// For a list of tensors: the attribute that tells how many.
    std::string length;
  };

  std::string name;
  std::vector<Port> inputs, outputs;
  /// The attributes that do not follow from the inputs.
  std::vector<std::string> required, optional;
};

/// Adds all of a library's ops to the op library, or none. A library stays
/// loaded, and loading it again changes nothing. The error's code is `no_such_file_or_directory` if
/// it cannot be opened, and `file_exists` if a name is taken.
Expected<std::vector<OpSummary>> load(StringRef path);

/// As they were given to `load`.
SmallVector<std::string> getPaths();
/// Differs if the contents of any loaded library do. It is empty if there is none.
std::string getFingerprint();

/// Whether the op has kernels, but nothing that differentiates them.
bool lacksGradient(StringRef opType);

/// The address of each kernel, by its symbol.
std::map<std::string, void *> getKernels();
/// Lets the libraries that are opened from now on find the kernels.
void exposeKernels();

} // namespace headrace::plugins

#endif
