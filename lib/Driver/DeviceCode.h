#ifndef HEADRACE_LIB_DRIVER_DEVICECODE_H
#define HEADRACE_LIB_DRIVER_DEVICECODE_H

#include "headrace/Driver/Compiler.h"

namespace headrace {

/// A model's kernels for a GPU, as headrace_program describes them.
struct DeviceCode {
  std::string key, ptx;
  /// By compute capability, the newest first.
  std::vector<std::pair<int64_t, std::unique_ptr<llvm::MemoryBuffer>>> cubins;
  /// The module's host::kDeviceKernelsAttr.
  ArrayAttr kernels;
};

/// Takes the `gpu.module` out of `lowered` and compiles it, with the CUDA Toolkit's math library.
Expected<DeviceCode> compileToPtx(ModuleOp lowered);
/// Runs the toolkit's `ptxas`.
Error addCubins(DeviceCode &code, const GpuOptions &options);

} // namespace headrace

#endif
