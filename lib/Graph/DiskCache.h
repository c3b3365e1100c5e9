#ifndef HEADRACE_LIB_GRAPH_DISKCACHE_H
#define HEADRACE_LIB_GRAPH_DISKCACHE_H

#include "headrace/Graph/Status.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/MemoryBuffer.h"

namespace headrace::graph {

/// The place in the user's cache of the object that a module compiles to. Any number of processes
/// may share the cache. It is only an aid, so a failure to read or write it is a miss.
class CacheEntry {
public:
  /// Null if HEADRACE_CACHE_BYTES is 0, or if there is no folder that only this user can write.
  static Expected<std::optional<CacheEntry>> forModule(ModuleOp module, StringRef options);

  std::unique_ptr<llvm::MemoryBuffer> load() const;
  void store(StringRef object) const;

private:
  std::string folder, path;
  uint64_t limit = 0;
};

} // namespace headrace::graph

#endif
