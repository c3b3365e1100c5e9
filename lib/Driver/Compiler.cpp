#include "headrace/Driver/Compiler.h"

#include "Inspection/Observers.h"
#include "ObjectBuilder.h"
#include "Platform.h"
#include "headrace/Dialect/Host/IR/Host.h"
#include "headrace/Driver/Artifacts.h"
#include "headrace/Driver/EntryPoints.h"
#include "headrace/Driver/Pipelines.h"
#include "headrace/Evaluator/Array.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/TargetParser/Host.h"

namespace headrace {

namespace {

/// Each rewriting of the weights leaves a dead copy of them.
struct ReleaseDeadWeights final : PassInstrumentation {
  explicit ReleaseDeadWeights(ModuleOp module) : module(module) {}
  void runAfterPass(Pass *, Operation *) override { releaseUnusedBlobs(module); }
  ModuleOp module;
};

} // namespace

static LogicalResult runPipeline(ModuleOp module, bool ownsWeights, CompileObserver &observer,
                                 function_ref<void(OpPassManager &)> build) {
  PassManager passes(module.getContext());
  // Headrace's tests verify after each pass; here the translation to LLVM IR checks the result.
  passes.enableVerifier(false);
  if (ownsWeights)
    passes.addInstrumentation(std::make_unique<ReleaseDeadWeights>(module));
  passes.addInstrumentation(std::make_unique<PassSteps>(module, observer));
  build(passes);
  return passes.run(module);
}

/// A module that was pruned or expanded beforehand has fixed its own inputs and outputs.
static LogicalResult checkBoundary(const Signature &signature, const dfg::Boundary &boundary,
                                   Location loc) {
  auto find = [](ArrayRef<TensorInfo> tensors, StringRef name) {
    return llvm::find_if(tensors, [&](const TensorInfo &tensor) {
      return dfg::splitTensorName(tensor.name) == dfg::splitTensorName(name);
    });
  };
  for (const dfg::Feed &feed : boundary.feeds) {
    const TensorInfo *input = find(signature.inputs, feed.name);
    if (input == signature.inputs.end())
      return emitError(loc, "the module has no input '") << feed.name << "'";
    if (feed.shape && input->type &&
        failed(verifyCompatibleShape(*feed.shape, input->type.getShape())))
      return emitError(loc, "input '")
             << feed.name << "': expected shape " << toString(toShape(input->type.getShape()))
             << ", got " << toString(toShape(*feed.shape));
  }
  for (const std::string &name : boundary.fetches)
    if (!name.starts_with('^') && find(signature.outputs, name) == signature.outputs.end())
      return emitError(loc, "the module has no output '") << name << "'";
  return success();
}

/// Planning decides who allocates each output.
static void completeSignature(Signature &signature, func::FuncOp planned) {
  for (auto [output, type] : llvm::zip(signature.outputs, planned.getResultTypes()))
    output.type = output.type.clone(cast<ShapedType>(type).getShape());
  for (auto give : planned.getOps<host::GiveOp>())
    signature.outputs[give.getPosition()].isAllocated = true;
  for (auto reserve : planned.getOps<host::ReserveOp>()) {
    // Each processor has a plan of its own.
    if (std::optional<int64_t> bytes = getConstantIntValue(reserve.getBytes()))
      signature.workspaceBytes = std::max(*bytes, signature.workspaceBytes.value_or(0));
  }
}

static Compiled print(ModuleOp module, Compiled compiled) {
  std::string text;
  llvm::raw_string_ostream out(text);
  module.print(out);
  compiled.contents = llvm::MemoryBuffer::getMemBufferCopy(text);
  return compiled;
}

static LogicalResult describeEntries(ModuleOp module, ArrayRef<PreparedEntry> entries,
                                     Compiled &compiled) {
  llvm::StringSet<> infixes;
  for (const PreparedEntry &entry : entries) {
    auto function = module.lookupSymbol<func::FuncOp>(entry.symbol);
    if (!function || !function.getBody().hasOneBlock() ||
        llvm::range_size(module.getOps()) != entries.size())
      return emitError(module.getLoc(), "expected only graphs, or functions of core ops");
    Signature &signature = compiled.entries.emplace_back(readSignature(function));
    signature.name = entry.name.empty() ? "run" : entry.name;
    for (TensorInfo &input : signature.inputs)
      input.alias = entry.inputAliases.lookup(input.name);
    for (TensorInfo &output : signature.outputs)
      output.alias = entry.outputAliases.lookup(output.name);
    for (int n = 1; entries.size() > 1 && (n == 1 || !infixes.insert(signature.infix).second); ++n)
      signature.infix = "_" + toIdentifier(signature.name) + (n > 1 ? "_" + std::to_string(n) : "");
    if (failed(checkBoundary(signature, entry.unchecked, module.getLoc())))
      return failure();
  }
  return success();
}

static LogicalResult describeVariables(ModuleOp module, Compiled &compiled, ObjectBuilder &object) {
  auto variables = module->getAttrOfType<DictionaryAttr>(dfg::kVariablesAttr);
  for (NamedAttribute variable : variables ? variables.getValue() : ArrayRef<NamedAttribute>()) {
    Attribute value = variable.getValue();
    auto type = dyn_cast_if_present<RankedTensorType>(
        isa<TypeAttr>(value) ? cast<TypeAttr>(value).getValue()
        : isa<DenseIntOrFPElementsAttr, DenseResourceElementsAttr>(value)
            ? cast<TypedAttr>(value).getType()
            : Type());
    if (!type || !type.hasStaticShape() || !dfg::isElementType(type.getElementType()))
      return emitError(module.getLoc(), "variable ")
             << variable.getName() << " needs a static shape and a numeric type";
    compiled.variables.push_back({variable.getName().str(), type});
    object.addVariable(value);
  }
  return success();
}

FailureOr<Compiled> compile(OwningOpRef<ModuleOp> module, const dfg::Boundary &boundary,
                            const CompileOptions &options) {
  return compile(std::move(module), ArrayRef<EntryPoint>(EntryPoint{"", boundary}), options);
}

FailureOr<Compiled> compile(OwningOpRef<ModuleOp> module, ArrayRef<EntryPoint> entries,
                            const CompileOptions &options) {
  SmallVector<std::string> cpus = options.cpus;
  cpus.resize(std::max<size_t>(cpus.size(), 1));
  if (options.gpu && !options.cpus.empty())
    return emitError(module->getLoc(),
                     "a model for a GPU runs on any processor of its target, so leave out --cpu");
  if (!options.gpu && options.stopAt == Stage::PTX)
    return emitError(module->getLoc(), "--emit ptx needs --device cuda");
  std::string tripleName =
      options.gpu && options.triple.empty() ? llvm::sys::getProcessTriple() : options.triple;
  SmallVector<cpu::Target, 1> targets;
  for (const std::string &cpu : cpus) {
    FailureOr<cpu::Target> target = cpu::Target::createFor(*module, tripleName, cpu);
    if (failed(target))
      return failure();
    targets.push_back(*target);
  }
  const llvm::Triple &triple = targets.front().machine->getTargetTriple();
  if (!triple.isX86() && targets.size() > 1)
    return emitError(module->getLoc(), "only an x86 object can hold code for several processors");
  if (options.gpu && !triple.isArch64Bit())
    return emitError(module->getLoc(), "a model for a GPU needs a 64-bit target");

  Observers observers(options.observers);
  observers.beginStep("dfg-prune");
  FailureOr<std::vector<PreparedEntry>> prepared = prepareEntries(*module, entries);
  if (failed(prepared))
    return failure();
  observers.finishStep("dfg-prune", *module);
  if (failed(runPipeline(*module, options.ownsContext, observers, buildOptimizePipeline)))
    return failure();
  // Once before any time goes into laying them out, and again as they are laid out.
  DenseSet<ElementsAttr> plainWeights, packedWeights;
  bool holdsWeights = options.stopAt == Stage::Object;
  if (holdsWeights && failed(checkWeights(*module, plainWeights)))
    return failure();
  Compiled compiled;
  compiled.isForGpu = options.gpu.has_value();
  ObjectBuilder object(triple.isX86() ? llvm::cantFail(cpu::Target::create(triple.str(), ""))
                                      : targets.front());
  if (failed(describeEntries(*module, *prepared, compiled)) ||
      failed(describeVariables(*module, compiled, object)))
    return failure();
  if (options.gpu)
    module->walk([](dfg::CustomCallOp call) {
      SmallVector<StringRef> nodes = dfg::getNodeNames(call.getLoc());
      emitRemark(call.getLoc(), "node '") << (nodes.empty() ? call.getTarget() : nodes.front())
                                          << "' is a callback, so it runs on the host";
    });
  if (options.stopAt == Stage::DFG)
    return print(*module, std::move(compiled));

  auto symbols =
      llvm::map_to_vector(*prepared, [](const PreparedEntry &entry) { return entry.symbol; });
  // The variants share one table of messages, though each orders its checks in its own way.
  Attribute faults = ArrayAttr::get(module->getContext(), {});
  for (auto [i, target] : llvm::enumerate(targets)) {
    bool isLast = i + 1 == targets.size();
    OwningOpRef<ModuleOp> variant = isLast ? module.release() : module->clone();
    observers.beginVariant(options.gpu ? "cuda" : target.machine->getTargetCPU());
    CpuOptions cpuOptions{options.triple, cpus[i], options.winograd};
    if (failed(runPipeline(*variant, isLast && options.ownsContext, observers, [&](auto &passes) {
          options.gpu ? buildGpuKernelPipeline(passes) : buildKernelPipeline(passes, cpuOptions);
        })))
      return failure();
    for (auto [signature, symbol] : llvm::zip(compiled.entries, symbols))
      completeSignature(signature, variant->lookupSymbol<func::FuncOp>(symbol));
    if (failed(checkAddressSpace(*variant, compiled, triple)) ||
        (holdsWeights && failed(checkWeights(*variant, packedWeights))))
      return failure();
    if (options.stopAt == Stage::Linalg)
      return print(*variant, std::move(compiled));
    (*variant)->setAttr(host::kFaultsAttr, faults);
    if (failed(runPipeline(*variant, false, observers, [&](auto &passes) {
          options.gpu ? buildGpuLLVMPipeline(passes, options.gpu->allowsTf32)
                      : buildLLVMPipeline(passes, cpuOptions);
        })))
      return failure();
    faults = (*variant)->getAttr(host::kFaultsAttr);
    if (options.gpu) {
      observers.beginStep("device-code");
      Expected<DeviceCode> code = compileToPtx(*variant);
      if (code)
        observers.noteCode("kernels.ptx", [&](raw_ostream &out) { out << code->ptx; });
      if (code && options.stopAt == Stage::PTX) {
        compiled.contents = llvm::MemoryBuffer::getMemBufferCopy(code->ptx);
        return compiled;
      }
      if (Error error = code ? addCubins(*code, *options.gpu) : code.takeError())
        return emitError(variant->getLoc(), llvm::toString(std::move(error)));
      object.addDeviceCode(std::move(*code));
    }
    observers.beginStep("llvm-ir");
    if (failed(object.addVariant(*variant, symbols, target)))
      return failure();
    if (isLast && options.ownsContext) {
      (*variant)->removeAttr(dfg::kVariablesAttr);
      variant->getBody()->clear();
      releaseUnusedBlobs(*variant);
    }
  }
  compiled.contents = object.finish(compiled, options, observers);
  return compiled;
}

} // namespace headrace
