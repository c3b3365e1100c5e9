#include "headrace/Codegen/CPU/Target.h"

#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/ARMTargetParser.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/SubtargetFeature.h"

namespace headrace::cpu {

void initializeTargets() {
  [[maybe_unused]] static const bool done = [] {
    llvm::InitializeAllTargetInfos();
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
    llvm::InitializeAllAsmParsers();
    return true;
  }();
}

/// A virtual machine may hide features that the processor's name implies.
static std::string getHostFeatures() {
  llvm::StringMap<bool> found = llvm::sys::getHostCPUFeatures();
  auto names = llvm::to_vector_of<StringRef>(found.keys());
  llvm::sort(names);
  llvm::SubtargetFeatures features;
  for (StringRef name : names)
    features.AddFeature(name, found.lookup(name));
  return features.getString();
}

/// LLVM's ARM processors leave their floating-point unit to the front end.
static std::string getArmFeatures(StringRef cpu) {
  std::vector<StringRef> features;
  llvm::ARM::getFPUFeatures(llvm::ARM::getDefaultFPU(cpu, llvm::ARM::parseCPUArch(cpu)), features);
  return llvm::join(features, ",");
}

static Error describeX86(Target &target) {
  if (!target.hasFeature("64bit"))
    return makeError("cannot run 64-bit code");
  target.convertsFloat16 = target.hasFeature("f16c");
  target.rounds = target.hasFeature("sse4.1");
  target.scratchRegisters = target.hasFeature("fma") ? 1 : 2;
  if (target.hasFeature("avx512vl")) {
    target.vectorBytes = 64;
    target.vectorRegisters = 32;
    target.l2Bytes = 1 << 20;
  } else if (target.hasFeature("avx")) {
    target.vectorBytes = 32;
  }
  return Error::success();
}

static Error describeAArch64(Target &target) {
  target.vectorRegisters = 32;
  target.scratchRegisters = 3;
  target.convertsFloat16 = target.rounds = target.hasMaximum = true;
  return Error::success();
}

static Error describeArm(Target &target) {
  if (!target.hasFeature("v7") || !target.hasFeature("aclass") || !target.hasFeature("vfp3d16"))
    return makeError("is not ARMv7-A or later with floating point");
  target.scratchRegisters = 2;
  if (!target.hasFeature("neon")) {
    target.vectorBytes = 4;
    target.vectorRegisters = 32;
  }
  return Error::success();
}

static Error describeRiscV(Target &target) {
  if (!target.hasFeature("64bit") || !target.hasFeature("d"))
    return makeError("cannot run 64-bit code with double precision");
  target.vectorRegisters = 32;
  target.scratchRegisters = 2;
  target.vectorBytes = !target.hasFeature("v") ? 4 : target.hasFeature("zvl256b") ? 32 : 16;
  target.rounds = true;
  return Error::success();
}

static Error describeWebAssembly(Target &target) {
  target.vectorBytes = target.hasFeature("simd128") ? 16 : 4;
  target.scratchRegisters = 2;
  target.rounds = target.hasMaximum = true;
  // The linker's default stack is 64 KiB, and nothing guards its end.
  target.stackBytes = 32 << 10;
  return Error::success();
}

namespace {

struct Architecture {
  /// The processor and the features that every system of the architecture has.
  StringLiteral baseline, features;
  /// An error says why the processor will not do.
  Error (*describe)(Target &);
  StringLiteral abi = "";
};

} // namespace

static std::optional<Architecture> findArchitecture(const llvm::Triple &triple) {
  bool isElf = triple.isOSBinFormatELF();
  bool isUsualFormat = isElf || triple.isOSBinFormatMachO() || triple.isOSBinFormatCOFF();
  if (triple.isX86_64() && isUsualFormat && !triple.isX32())
    return Architecture{"x86-64", "", describeX86};
  if (triple.getArch() == llvm::Triple::aarch64 && isUsualFormat && triple.isAArch64(64) &&
      !triple.isWindowsArm64EC())
    return Architecture{"generic", "", describeAArch64};
  if ((triple.isARM() || triple.isThumb()) && triple.isLittleEndian() && isElf &&
      triple.isTargetEHABICompatible())
    return Architecture{"generic", "+vfp3d16,-d32", describeArm};
  if (triple.getArch() == llvm::Triple::riscv64 && isElf)
    return Architecture{"generic-rv64", "+m,+a,+f,+d,+c", describeRiscV, "lp64d"};
  if (triple.getArch() == llvm::Triple::wasm32 && triple.isOSBinFormatWasm())
    return Architecture{"generic", "+simd128", describeWebAssembly};
  return std::nullopt;
}

Expected<Target> Target::create(StringRef tripleName, StringRef cpuName) {
  initializeTargets();
  llvm::Triple host(llvm::sys::getProcessTriple());
  llvm::Triple triple =
      tripleName.empty() ? host : llvm::Triple(llvm::Triple::normalize(tripleName));
  // LLVM takes these for ARMv4.
  if (llvm::is_contained({"arm", "thumb"}, triple.getArchName()))
    triple = llvm::Triple((triple.getArchName() + "v7").str() + "-" +
                          StringRef(triple.str()).split('-').second);
  std::string problem;
  const llvm::Target *backEnd = llvm::TargetRegistry::lookupTarget(triple, problem);
  std::optional<Architecture> architecture = findArchitecture(triple);
  if (!backEnd || !architecture)
    return makeError("target '" + tripleName +
                     "' is not supported; use one like x86_64-linux-gnu, aarch64-linux-gnu, "
                     "arm-linux-gnueabihf, riscv64-linux-gnu, arm64-apple-macos11, "
                     "x86_64-windows-msvc or wasm32-wasi");

  std::string cpu = cpuName.str(), features;
  if (cpu == "native" || (cpu.empty() && tripleName.empty())) {
    if (triple.getArch() != host.getArch())
      return makeError("processor 'native' does not fit target '" + tripleName + "'");
    cpu = llvm::sys::getHostCPUName();
    features = getHostFeatures();
  } else if (cpu.empty() || cpu == architecture->baseline) {
    cpu = architecture->baseline;
    features = architecture->features;
  } else if (triple.isARM() || triple.isThumb()) {
    features = getArmFeatures(cpu);
  }
  std::unique_ptr<llvm::MCSubtargetInfo> known(
      backEnd->createMCSubtargetInfo(triple, architecture->baseline, ""));
  if (!known->isCPUStringValid(cpu))
    return makeError("'" + cpu + "' is not a processor of target '" + triple.str() + "'");

  Target target;
  llvm::TargetOptions options;
  options.MCOptions.ABIName = architecture->abi;
  // WebAssembly's position-independent code needs a dynamic linker, which few hosts have.
  target.machine.reset(backEnd->createTargetMachine(
      triple, cpu, features, options, triple.isWasm() ? llvm::Reloc::Static : llvm::Reloc::PIC_,
      std::nullopt, llvm::CodeGenOptLevel::Default));
  if (Error error = architecture->describe(target))
    return makeError("processor '" + cpu + "' of target '" + triple.str() + "' " +
                     llvm::toString(std::move(error)));
  return target;
}

FailureOr<Target> Target::createFor(ModuleOp module, StringRef triple, StringRef cpu) {
  Expected<Target> target = create(triple, cpu);
  if (!target)
    return emitError(module.getLoc(), llvm::toString(target.takeError()));
  return *target;
}

bool Target::hasFeature(StringRef feature) const {
  return machine->getMCSubtargetInfo()->checkFeatures(("+" + feature).str());
}

int64_t Target::getLanes(Type element) const {
  if (vectorBytes == 4)
    return 1;
  return vectorBytes * 8 / std::max<int64_t>(element.getIntOrFloatBitWidth(), 16);
}

} // namespace headrace::cpu
