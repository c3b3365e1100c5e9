#include "DeviceCode.h"

#include "MachineCode.h"
#include "headrace/Codegen/CPU/Target.h"
#include "headrace/Dialect/Host/IR/Host.h"
#include "headrace/Support/Files.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/SourceMgr.h"

#include <map>

namespace headrace {

/// The first chip with `cp.async`. Its PTX also runs on all later ones.
static constexpr int64_t kOldestChip = 80;

static std::optional<int64_t> parseChip(StringRef chip) {
  int64_t capability = 0;
  if (!chip.consume_front("sm_") || chip.getAsInteger(10, capability) || capability < kOldestChip)
    return std::nullopt;
  return capability;
}

Expected<std::optional<GpuOptions>> parseDevice(StringRef device, StringRef precision,
                                                ArrayRef<std::string> chips) {
  if (device != "cpu" && device != "cuda")
    return makeError("device '" + device + "' is not supported; use 'cpu' or 'cuda'");
  if (precision != "float32" && precision != "tf32")
    return makeError("precision '" + precision + "' is not supported; use 'float32' or 'tf32'");
  if (device == "cpu" && (precision != "float32" || !chips.empty()))
    return makeError(Twine(chips.empty() ? "precision 'tf32'" : "a GPU architecture") +
                     " needs device 'cuda'");
  for (const std::string &chip : chips)
    if (!parseChip(chip))
      return makeError("'" + chip + "' is not a GPU architecture from sm_80 on, such as sm_90");
  return device == "cpu" ? std::nullopt
                         : std::optional(GpuOptions{llvm::to_vector(chips), precision == "tf32"});
}

/// `file` is a path inside the toolkit's folder.
static Expected<std::string> findInToolkit(StringRef file) {
  SmallString<128> root("/usr/local/cuda");
  if (std::optional<std::string> chosen = llvm::sys::Process::GetEnv("CUDA_HOME");
      chosen && !chosen->empty()) {
    root = *chosen;
  } else if (auto onPath = llvm::sys::findProgramByName("ptxas");
             onPath && !llvm::sys::fs::real_path(*onPath, root)) {
    root.resize(llvm::sys::path::parent_path(llvm::sys::path::parent_path(root)).size());
  }
  llvm::sys::path::append(root, file);
  if (!llvm::sys::fs::exists(root))
    return makeError("compiling for a GPU needs the CUDA Toolkit, but there is no '" + root +
                     "'; set CUDA_HOME to its folder");
  return std::string(root);
}

static Error linkMathLibrary(llvm::Module &module) {
  Expected<std::string> path = findInToolkit("nvvm/libdevice/libdevice.10.bc");
  if (!path)
    return path.takeError();
  llvm::SMDiagnostic problem;
  std::unique_ptr<llvm::Module> library =
      llvm::getLazyIRFileModule(*path, problem, module.getContext());
  if (!library)
    return makeError("cannot read '" + *path + "': " + problem.getMessage());
  library->setTargetTriple(module.getTargetTriple());
  library->setDataLayout(module.getDataLayout());
  if (llvm::Linker::linkModules(module, std::move(library), llvm::Linker::LinkOnlyNeeded))
    return makeError("cannot link '" + *path + "'");
  // A call would give the kernel a stack.
  for (llvm::Function &function : module) {
    if (function.isDeclaration() || function.getCallingConv() == llvm::CallingConv::PTX_Kernel)
      continue;
    function.setLinkage(llvm::GlobalValue::InternalLinkage);
    function.removeFnAttr(llvm::Attribute::NoInline);
    function.addFnAttr(llvm::Attribute::AlwaysInline);
  }
  return Error::success();
}

static std::string emitPtx(llvm::Module &module, llvm::TargetMachine &machine) {
  optimizeFully(module, machine);
  SmallString<0> text;
  llvm::raw_svector_ostream out(text);
  emitCode(module, machine, llvm::CodeGenFileType::AssemblyFile, out);
  return std::string(text);
}

/// A loaded model's address may be reused by another, so the runtime knows a program by its
/// contents.
static std::string computeKey(ModuleOp lowered, StringRef ptx) {
  llvm::BLAKE3 hash;
  hash.update(ptx);
  auto add = [&](StringRef bytes) {
    hash.update(std::to_string(bytes.size()) + ":");
    hash.update(bytes);
  };
  for (auto global : lowered.getOps<LLVM::GlobalOp>()) {
    if (auto resource = dyn_cast<DenseResourceElementsAttr>(global.getValueAttr()))
      add({resource.getData().begin(), resource.getData().size()});
    else
      add(cast<StringAttr>(global.getValueAttr()).getValue());
  }
  return llvm::toHex(hash.final<16>());
}

Expected<DeviceCode> compileToPtx(ModuleOp lowered) {
  OwningOpRef<gpu::GPUModuleOp> device = *lowered.getOps<gpu::GPUModuleOp>().begin();
  (*device)->remove();
  cpu::initializeTargets();
  llvm::Triple triple("nvptx64-nvidia-cuda");
  std::string problem;
  const llvm::Target *backEnd = llvm::TargetRegistry::lookupTarget(triple, problem);
  if (!backEnd)
    return makeError("this LLVM was built without the NVPTX target");
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Standard;
  std::unique_ptr<llvm::TargetMachine> machine(backEnd->createTargetMachine(
      triple, "sm_" + std::to_string(kOldestChip), "+ptx78", options, std::nullopt));

  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module = translateModuleToLLVMIR(*device, context);
  if (!module)
    return makeError("cannot translate the kernels to LLVM IR");
  module->setTargetTriple(triple);
  module->setDataLayout(machine->createDataLayout());
  if (Error error = linkMathLibrary(*module))
    return error;
  DeviceCode code{"",
                  emitPtx(*module, *machine),
                  {},
                  lowered->getAttrOfType<ArrayAttr>(host::kDeviceKernelsAttr)};
  code.key = computeKey(lowered, code.ptx);
  return code;
}

Error addCubins(DeviceCode &code, const GpuOptions &options) {
  Expected<std::string> assembler = findInToolkit("bin/ptxas");
  if (!assembler)
    return assembler.takeError();
  SmallString<128> folder;
  if (std::error_code failure = llvm::sys::fs::createUniqueDirectory("headrace", folder))
    return makeError("cannot make a temporary folder: " + failure.message());
  llvm::scope_exit cleanUp([&] { std::ignore = llvm::sys::fs::remove_directories(folder); });
  std::string input = (folder + "/kernels.ptx").str();
  if (Error error = writeFile(input, code.ptx))
    return error;

  std::map<int64_t, llvm::sys::ProcessInfo, std::greater<>> jobs;
  auto getPath = [&](int64_t capability, StringRef kind) {
    return (folder + "/" + Twine(capability) + kind).str();
  };
  for (const std::string &chip :
       options.chips.empty() ? SmallVector<std::string>{"sm_80", "sm_90"} : options.chips) {
    int64_t capability = parseChip(chip).value_or(0);
    std::string output = getPath(capability, ".cubin"), log = getPath(capability, ".log");
    if (!jobs.contains(capability))
      jobs[capability] = llvm::sys::ExecuteNoWait(
          *assembler, {*assembler, "--gpu-name", chip, input, "-o", output}, std::nullopt,
          {StringRef(), StringRef(log), StringRef(log)});
  }
  Error errors = Error::success();
  for (const auto &[capability, job] : jobs) {
    bool succeeded = job.Pid != 0 && llvm::sys::Wait(job, std::nullopt).ReturnCode == 0;
    auto file = llvm::MemoryBuffer::getFile(getPath(capability, succeeded ? ".cubin" : ".log"));
    if (file && succeeded)
      code.cubins.emplace_back(capability, std::move(*file));
    else
      errors = llvm::joinErrors(
          std::move(errors), makeError("ptxas failed for sm_" + Twine(capability) + ": " +
                                       (file ? (*file)->getBuffer().trim() : "it did not start")));
  }
  return errors;
}

} // namespace headrace
