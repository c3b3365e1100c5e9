#ifndef HEADRACE_LIB_RUNTIME_CUDA_H
#define HEADRACE_LIB_RUNTIME_CUDA_H

#include "LoadedFunction.h"

#include <cstddef>
#include <cstdint>

namespace headrace::runtime::cuda {

// The part of the CUDA driver's API that the runtime uses, declared here so that it builds without
// the toolkit.

using Address = uintptr_t;
/// A context, stream, module, function, graph or node.
using Handle = void *;

inline constexpr int kOutOfMemory = 2;
inline constexpr int kCapabilityMajor = 75, kCapabilityMinor = 76;
inline constexpr int kMaxDynamicSharedBytes = 8;
inline constexpr int kPointerMemoryType = 2, kPointerOrdinal = 9;
inline constexpr unsigned kDeviceMemory = 2;

/// CUDA_KERNEL_NODE_PARAMS_v2.
struct KernelNode {
  Handle function;
  unsigned gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes;
  void **parameters;
  void **extra = nullptr;
  Handle kernel = nullptr, context = nullptr;
};

void *findSymbol(void *library, const char *name);
/// Throws a Refusal that names the function and the driver's error, unless `result` is success.
void check(const char *name, int result);

template <typename... Parameters>
using Function = LoadedFunction<findSymbol, check, Parameters...>;

struct Driver {
  /// Opens HEADRACE_CUDA_DRIVER, or else the system's driver, once. Throws a Refusal.
  static const Driver &get();

  void *library;
  Function<unsigned> init{library, "cuInit"};
  Function<int, const char **> getErrorName{library, "cuGetErrorName"},
      getErrorString{library, "cuGetErrorString"};
  Function<int *> countDevices{library, "cuDeviceGetCount"};
  Function<int *, int> getDevice{library, "cuDeviceGet"};
  Function<char *, int, int> getDeviceName{library, "cuDeviceGetName"};
  Function<int *, int, int> getDeviceAttribute{library, "cuDeviceGetAttribute"};

  Function<Handle *, int> retainContext{library, "cuDevicePrimaryCtxRetain"};
  Function<int> releaseContext{library, "cuDevicePrimaryCtxRelease_v2"};
  Function<Handle> pushContext{library, "cuCtxPushCurrent_v2"};
  Function<Handle *> popContext{library, "cuCtxPopCurrent_v2"};
  Function<Handle *, unsigned> createStream{library, "cuStreamCreate"};
  Function<Handle> synchronize{library, "cuStreamSynchronize"},
      destroyStream{library, "cuStreamDestroy_v2"};

  Function<Address *, size_t> allocate{library, "cuMemAlloc_v2"};
  Function<Address> free{library, "cuMemFree_v2"};
  Function<Address, unsigned char, size_t, Handle> fill{library, "cuMemsetD8Async"};
  Function<Address, Address, size_t, Handle> copy{library, "cuMemcpyAsync"};
  Function<unsigned, int *, void **, Address> getPointerAttributes{library,
                                                                   "cuPointerGetAttributes"};

  Function<Handle *, const void *> loadModule{library, "cuModuleLoadData"};
  Function<Handle> unloadModule{library, "cuModuleUnload"};
  Function<Handle *, Handle, const char *> getFunction{library, "cuModuleGetFunction"};
  Function<Handle, int, int> setFunctionAttribute{library, "cuFuncSetAttribute"};
  Function<Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle,
           void **, void **>
      launch{library, "cuLaunchKernel"};

  Function<Handle *, unsigned> createGraph{library, "cuGraphCreate"};
  Function<Handle *, Handle, const Handle *, size_t, const KernelNode *> addKernelNode{
      library, "cuGraphAddKernelNode_v2"};
  Function<Handle *, Handle, unsigned long long> instantiateGraph{library,
                                                                  "cuGraphInstantiateWithFlags"};
  Function<Handle, Handle, const KernelNode *> updateKernelNode{
      library, "cuGraphExecKernelNodeSetParams_v2"};
  Function<Handle, Handle> launchGraph{library, "cuGraphLaunch"};
  Function<Handle> destroyGraph{library, "cuGraphDestroy"},
      destroyExecutable{library, "cuGraphExecDestroy"};
};

} // namespace headrace::runtime::cuda

#endif
