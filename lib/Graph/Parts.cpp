#include "Parts.h"

#include "DiskCache.h"
#include "headrace-c/runtime.h"
#include "headrace/Dialect/DFG/Transforms/Passes.h"
#include "headrace/Driver/Compiler.h"
#include "llvm/Support/xxhash.h"

namespace headrace::graph {

/// `ownsContext` is as for CompileOptions.
static Expected<Part> compilePart(OwningOpRef<ModuleOp> module, const dfg::DeviceName &device,
                                  const PartOptions &given, bool ownsContext,
                                  const Workbench &bench) {
  std::optional<Gpu> gpu;
  CompileOptions options;
  options.isDefaultModel = true;
  options.ownsContext = ownsContext;
  std::string variant;
  if (device.isGpu()) {
    if (Error error = Gpu::open(static_cast<int>(device.index.value_or(0))).moveInto(gpu))
      return error;
    std::string chip = "sm_" + std::to_string(headrace_device_capability(gpu->context.get()));
    options.gpu = {{chip}, given.allowsTf32};
    variant = chip + (given.allowsTf32 ? " tf32" : "");
  }
  std::optional<CacheEntry> entry;
  if (given.mayCache)
    if (Error error = CacheEntry::forModule(*module, variant).moveInto(entry))
      return error;
  std::unique_ptr<llvm::MemoryBuffer> object = entry ? entry->load() : nullptr;
  if (!object) {
    FailureOr<Compiled> compiled = compile(std::move(module), dfg::Boundary(), options);
    if (failed(compiled))
      return bench.getCompileError();
    object = std::move(compiled->contents);
    if (entry)
      entry->store(object->getBuffer());
  }
  Expected<LoadedModel> model = LoadedModel::fromObject(std::move(object));
  if (!model)
    return model.takeError();
  return Part{*model, device, gpu};
}

/// Leaves out the values of constants and the seeds, in which ranks may differ.
static uint64_t computeSignature(ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream out(text);
  module.walk([&](Operation *op) {
    if (auto node = dyn_cast<dfg::NodeOp>(op))
      out << node.getNodeName() << ' ' << node.getOpType() << ' ' << node.getDevice() << '\n';
    else if (isa<dfg::FeedOp, dfg::FetchOp>(op))
      out << op->getAttr("tensor_name") << '\n';
  });
  return llvm::xxh3_64bits(text);
}

/// A module for `function` alone, with the variables that it uses.
static OwningOpRef<ModuleOp> extractPart(func::FuncOp function) {
  auto declared = function->getParentOp()->getAttrOfType<DictionaryAttr>(dfg::kVariablesAttr);
  OwningOpRef<ModuleOp> module = ModuleOp::create(function.getLoc());
  function->moveBefore(module->getBody(), module->end());
  llvm::SmallSetVector<StringAttr, 8> used;
  function.walk([&](Operation *op) {
    if (isa<dfg::ReadOp, dfg::AssignOp, dfg::IsInitializedOp>(op))
      used.insert(op->getAttrOfType<StringAttr>("variable"));
  });
  NamedAttrList own;
  for (StringAttr name : used)
    own.append(name, declared.get(name));
  if (!own.empty())
    (*module)->setAttr(dfg::kVariablesAttr, own.getDictionary(function.getContext()));
  return module;
}

Expected<Parts> compileParts(OwningOpRef<ModuleOp> module, const PartOptions &options,
                             const Workbench &bench) {
  Parts parts{{}, options.ranks};
  auto add = [&](Expected<Part> part) -> Error {
    if (!part)
      return part.takeError();
    parts.own.push_back(*part);
    return Error::success();
  };
  if (options.devices.size() == 1 && options.ranks.size == 1) {
    (*module)->removeAttr(dfg::kDevicesAttr);
    (*module)->removeAttr(dfg::kVariableDevicesAttr);
    if (Error error =
            add(compilePart(std::move(module), options.devices.front(), options, true, bench)))
      return error;
    return parts;
  }

  parts.signature = computeSignature(*module);
  PassManager passes(module->getContext());
  passes.enableVerifier(false);
  buildOptimizePipeline(passes);
  passes.addPass(dfg::createPartition({options.ranks.size}));
  if (failed(passes.run(*module)))
    return bench.getCompileError();
  module->walk([&](dfg::RandomDrawOp) { parts.drawsNumbers = true; });
  for (func::FuncOp function : llvm::to_vector(module->getOps<func::FuncOp>())) {
    dfg::DeviceName device =
        *dfg::DeviceName::parse(function->getAttrOfType<StringAttr>(dfg::kDeviceAttr));
    if (device.task == options.ranks.own)
      if (Error error = add(compilePart(extractPart(function), device, options, false, bench)))
        return error;
  }
  return parts;
}

} // namespace headrace::graph
