#ifndef HEADRACE_TOOLS_PLUGINFLAG_H
#define HEADRACE_TOOLS_PLUGINFLAG_H

#include "headrace/OpLibrary/Plugins.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/WithColor.h"

namespace headrace {

/// Each library is loaded as the command line is read, so before any model.
struct PluginFlag {
  llvm::cl::list<std::string> paths{
      "plugin", llvm::cl::value_desc("LIBRARY.so"),
      llvm::cl::desc("A library that adds ops; repeat it for several"),
      llvm::cl::callback([](const std::string &path) {
        if (Error error = plugins::load(path).takeError()) {
          llvm::WithColor::error() << llvm::toString(std::move(error)) << '\n';
          std::exit(1);
        }
      })};
};

} // namespace headrace

#endif
