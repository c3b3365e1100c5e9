// How a C++ library adds ops that expand into core ops, as the built-in ones do.
#ifndef HEADRACE_PLUGIN_H
#define HEADRACE_PLUGIN_H

#include "headrace/OpLibrary/Indexing.h"
#include "headrace/OpLibrary/Registry.h"
#include "headrace/Version.h"
#include "llvm/Config/llvm-config.h"

/// C++ has no stable binary interface, so a plugin fits only the versions that it was built with.
#define HEADRACE_EXPANSION_VERSION                                                                 \
  "Headrace " HEADRACE_VERSION_STRING " on LLVM " LLVM_VERSION_STRING

namespace headrace::plugins {

struct ExpansionPlugin {
  const char *version;
  void (*addOps)(ops::Registry &registry);
};

} // namespace headrace::plugins

/// Exports a function that is given an empty `ops::Registry` to add the plugin's ops to.
#define HEADRACE_EXPANSION_PLUGIN(addOps)                                                          \
  extern "C" __attribute__((visibility("default")))                                                \
  const headrace::plugins::ExpansionPlugin headrace_expansion_plugin = {                           \
      HEADRACE_EXPANSION_VERSION, addOps}

#endif
