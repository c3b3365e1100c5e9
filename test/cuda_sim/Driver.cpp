// A CUDA driver for tests, which interprets PTX. It is built against the toolkit's own header, so
// that it checks the runtime's declarations too. docs/gpu.md lists what it detects.
#include "Machine.h"

#include <cuda.h>

#include <cstdlib>
#include <memory>
#include <mutex>
#include <utility>

using namespace headrace::sim;

struct CUmod_st {
  std::string text;
  Module module;
};

struct CUgraph_st {
  std::vector<Launch> launches;
};

struct CUgraphExec_st : CUgraph_st {};

namespace {

struct Device {
  std::mutex mutex;
  GlobalMemory memory;
  /// All streams are one, and nothing in it happens until the host waits.
  std::vector<std::function<void()>> queue;
  int users = 0;
  /// A fault lasts until the context is released.
  CUresult fault = CUDA_SUCCESS;
  std::string explanation;
  std::map<std::string, int64_t, std::less<>> calls;
};

Device &device = *new Device;
thread_local int contextDepth = 0;

CUresult drain() {
  try {
    for (const std::function<void()> &work : std::exchange(device.queue, {}))
      work();
  } catch (const Fault &fault) {
    device.fault = CUDA_ERROR_ILLEGAL_ADDRESS;
    device.explanation = fault.what();
  }
  return device.fault;
}

/// Counts a call, and fails it if HEADRACE_CUDA_SIM_FAIL is its name and its number, as in
/// "cuGraphLaunch:2".
template <typename Body>
CUresult serve(std::string_view name, bool needsContext, const Body &body) {
  std::scoped_lock lock(device.mutex);
  int64_t number = ++device.calls[std::string(name)];
  if (const char *chosen = std::getenv("HEADRACE_CUDA_SIM_FAIL");
      chosen && chosen == std::string(name) + ":" + std::to_string(number))
    return CUDA_ERROR_UNKNOWN;
  if (needsContext && (contextDepth == 0 || device.users == 0))
    return CUDA_ERROR_INVALID_CONTEXT;
  if (needsContext && device.fault)
    return device.fault;
  if constexpr (std::is_void_v<decltype(body())>)
    return body(), CUDA_SUCCESS;
  else
    return body();
}

CUresult describeLaunch(const CUDA_KERNEL_NODE_PARAMS &node, Launch &launch) {
  constexpr unsigned kMaxBlocksY = 65535;
  const auto *kernel = reinterpret_cast<const Kernel *>(node.func);
  if (!kernel || node.gridDimX == 0 || node.gridDimX > INT32_MAX || node.gridDimY == 0 ||
      node.gridDimY > kMaxBlocksY || node.gridDimZ != 1 || node.blockDimX == 0 ||
      node.blockDimX > kernel->maxThreads || node.blockDimY != 1 || node.blockDimZ != 1 ||
      node.sharedMemBytes > kernel->maxSharedBytes || node.extra)
    return CUDA_ERROR_INVALID_VALUE;
  launch = {kernel,         node.gridDimX,       node.gridDimY,
            node.blockDimX, node.sharedMemBytes, std::vector<char>(kernel->parameters.size() * 8)};
  for (void **given = node.kernelParams; const Kernel::Parameter &parameter : kernel->parameters)
    std::memcpy(&launch.parameters[parameter.offset], *given++, parameter.bytes);
  return CUDA_SUCCESS;
}

void enqueue(const Launch &launch) {
  device.queue.emplace_back([launch] { execute(launch, device.memory); });
}

} // namespace

/// For tests: how often a function has been called, or for "bytes", the memory in use.
extern "C" int64_t headrace_cuda_sim_count(const char *name) {
  std::scoped_lock lock(device.mutex);
  return std::string_view(name) == "bytes" ? static_cast<int64_t>(device.memory.getUsedBytes())
                                           : device.calls[name];
}

CUresult cuInit(unsigned flags) {
  return serve(__func__, false,
               [&] { return flags == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE; });
}

CUresult cuGetErrorName(CUresult error, const char **name) {
  switch (error) {
  case CUDA_ERROR_INVALID_VALUE:
    return *name = "CUDA_ERROR_INVALID_VALUE", CUDA_SUCCESS;
  case CUDA_ERROR_OUT_OF_MEMORY:
    return *name = "CUDA_ERROR_OUT_OF_MEMORY", CUDA_SUCCESS;
  case CUDA_ERROR_INVALID_CONTEXT:
    return *name = "CUDA_ERROR_INVALID_CONTEXT", CUDA_SUCCESS;
  case CUDA_ERROR_INVALID_PTX:
    return *name = "CUDA_ERROR_INVALID_PTX", CUDA_SUCCESS;
  case CUDA_ERROR_ILLEGAL_ADDRESS:
    return *name = "CUDA_ERROR_ILLEGAL_ADDRESS", CUDA_SUCCESS;
  default:
    return CUDA_ERROR_INVALID_VALUE;
  }
}

CUresult cuGetErrorString(CUresult error, const char **text) {
  *text = error == CUDA_ERROR_INVALID_PTX || error == CUDA_ERROR_ILLEGAL_ADDRESS
              ? device.explanation.c_str()
              : "from the test driver";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
  return serve(__func__, false, [&] { *count = 1; });
}

CUresult cuDeviceGet(CUdevice *handle, int ordinal) {
  return serve(__func__, false,
               [&] { return (*handle = ordinal) == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE; });
}

CUresult cuDeviceGetName(char *name, int length, CUdevice) {
  return serve(__func__, false, [&] { std::snprintf(name, length, "Headrace test driver"); });
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice) {
  return serve(__func__, false, [&] {
    *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9 : 0;
    return *value || attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
               ? CUDA_SUCCESS
               : CUDA_ERROR_INVALID_VALUE;
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice) {
  return serve(__func__, false, [&] {
    ++device.users;
    *context = reinterpret_cast<CUcontext>(&device);
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice) {
  return serve(__func__, false, [&] {
    if (--device.users > 0)
      return;
    device.fault = CUDA_SUCCESS;
    device.queue.clear();
    device.memory = {};
  });
}

CUresult cuCtxPushCurrent(CUcontext) {
  return serve(__func__, false, [] { ++contextDepth; });
}

CUresult cuCtxPopCurrent(CUcontext *) {
  return serve(__func__, false, [] { --contextDepth; });
}

CUresult cuStreamCreate(CUstream *stream, unsigned) {
  return serve(__func__, true, [&] { *stream = reinterpret_cast<CUstream>(&device.queue); });
}

CUresult cuStreamSynchronize(CUstream) { return serve(__func__, true, drain); }

CUresult cuStreamDestroy(CUstream) { return serve(__func__, true, drain); }

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  return serve(__func__, true, [&] {
    if (bytes == 0)
      return CUDA_ERROR_INVALID_VALUE;
    *address = device.memory.allocate(bytes);
    return *address ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return serve(__func__, true, [&] {
    return drain() || device.memory.free(address) ? device.fault : CUDA_ERROR_INVALID_VALUE;
  });
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t bytes, CUstream) {
  return serve(__func__, true, [&] {
    char *data = device.memory.find(address, bytes);
    if (data)
      device.queue.emplace_back([=] { std::memset(data, value, bytes); });
    return data ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
  });
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream) {
  return serve(__func__, true, [&] {
    auto resolve = [&](CUdeviceptr address) {
      return GlobalMemory::isDeviceAddress(address) ? device.memory.find(address, bytes)
                                                    : std::bit_cast<char *>(address);
    };
    char *dest = resolve(to), *source = resolve(from);
    if (!dest || !source)
      return CUDA_ERROR_INVALID_VALUE;
    // As for pageable memory, the host's bytes are taken before the call returns.
    if (GlobalMemory::isDeviceAddress(from))
      device.queue.emplace_back([=] { std::memcpy(dest, source, bytes); });
    else
      device.queue.emplace_back(
          [dest, taken = std::string(source, bytes)] { std::ranges::copy(taken, dest); });
    return CUDA_SUCCESS;
  });
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **answers,
                                CUdeviceptr address) {
  return serve(__func__, true, [&] {
    bool isOurs = device.memory.find(address, 1);
    for (unsigned i = 0; i < count; ++i) {
      if (attributes[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
        *static_cast<unsigned *>(answers[i]) = isOurs ? CU_MEMORYTYPE_DEVICE : 0;
      else if (attributes[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
        *static_cast<int *>(answers[i]) = isOurs ? 0 : CU_DEVICE_INVALID;
      else
        return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
  });
}

CUresult cuModuleLoadData(CUmodule *handle, const void *image) {
  return serve(__func__, true, [&] {
    auto loaded = std::make_unique<CUmod_st>(static_cast<const char *>(image));
    if (loaded->text.starts_with("\177ELF"))
      return CUDA_ERROR_NO_BINARY_FOR_GPU;
    try {
      loaded->module = parseModule(loaded->text, device.memory);
    } catch (const std::exception &problem) {
      device.explanation = problem.what();
      return CUDA_ERROR_INVALID_PTX;
    }
    *handle = loaded.release();
    return CUDA_SUCCESS;
  });
}

CUresult cuModuleUnload(CUmodule handle) {
  return serve(__func__, true, [&] {
    drain();
    for (uint64_t block : handle->module.blocks)
      device.memory.free(block);
    delete handle;
  });
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule handle, const char *name) {
  return serve(__func__, true, [&] {
    auto found = std::ranges::find(handle->module.kernels, name, &Kernel::name);
    if (found == handle->module.kernels.end())
      return CUDA_ERROR_NOT_FOUND;
    *function = reinterpret_cast<CUfunction>(&*found);
    return CUDA_SUCCESS;
  });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  // The least that any chip from sm_80 on allows.
  constexpr int kMaxSharedBytes = 99 << 10;
  return serve(__func__, true, [&] {
    if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES || value > kMaxSharedBytes)
      return CUDA_ERROR_INVALID_VALUE;
    reinterpret_cast<Kernel *>(function)->maxSharedBytes = value;
    return CUDA_SUCCESS;
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned gridX, unsigned gridY, unsigned gridZ,
                        unsigned blockX, unsigned blockY, unsigned blockZ, unsigned sharedBytes,
                        CUstream, void **parameters, void **extra) {
  return serve(__func__, true, [&] {
    Launch launch;
    CUresult result = describeLaunch(
        {function, gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes, parameters, extra},
        launch);
    if (result == CUDA_SUCCESS)
      enqueue(launch);
    return result;
  });
}

CUresult cuGraphCreate(CUgraph *graph, unsigned) {
  return serve(__func__, true, [&] { *graph = new CUgraph_st; });
}

/// A node's handle is its number, from one. The nodes must form a line.
CUresult cuGraphAddKernelNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                              size_t count, const CUDA_KERNEL_NODE_PARAMS *parameters) {
  return serve(__func__, true, [&] {
    size_t earlier = graph->launches.size();
    if (count != std::min<size_t>(earlier, 1) ||
        (count == 1 && std::bit_cast<size_t>(*dependencies) != earlier))
      return CUDA_ERROR_INVALID_VALUE;
    *node = std::bit_cast<CUgraphNode>(earlier + 1);
    return describeLaunch(*parameters, graph->launches.emplace_back());
  });
}

CUresult cuGraphInstantiate(CUgraphExec *executable, CUgraph graph, unsigned long long) {
  return serve(__func__, true, [&] { *executable = new CUgraphExec_st{*graph}; });
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS *parameters) {
  return serve(__func__, true, [&] {
    return describeLaunch(*parameters, executable->launches.at(std::bit_cast<size_t>(node) - 1));
  });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream) {
  return serve(__func__, true, [&] { std::ranges::for_each(executable->launches, enqueue); });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return serve(__func__, true, [&] { delete graph; });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return serve(__func__, true, [&] { delete executable; });
}
