#include "ObjectBuilder.h"

#include "MachineCode.h"
#include "Platform.h"
#include "headrace-c/abi.h"
#include "headrace/Dialect/Host/IR/Host.h"
#include "headrace/Driver/Observer.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Support/SmallVectorMemoryBuffer.h"
#include "llvm/Support/SourceMgr.h"

namespace headrace {

static constexpr StringLiteral kSupport =
#include "Support.ll.inc"
    ;
static_assert(offsetof(headrace_context, call_host) == 8 + 12 * sizeof(void *) &&
                  offsetof(headrace_context, run_graph) == 8 + 14 * sizeof(void *),
              "Support.ll repeats the layout of the context");

static void setProcessor(llvm::Function &function, const cpu::Target &target) {
  function.addFnAttr("target-cpu", target.machine->getTargetCPU());
  function.addFnAttr("target-features", target.machine->getTargetFeatureString());
}

/// A function that has the runtime call `body`, with the buffers on the device.
static llvm::Function *wrapForDevice(llvm::Function &body, llvm::Function &run, size_t entry) {
  auto *wrapper = llvm::Function::Create(body.getFunctionType(), llvm::GlobalValue::InternalLinkage,
                                         body.getName() + ".device", body.getParent());
  llvm::IRBuilder<> ir(llvm::BasicBlock::Create(body.getContext(), "", wrapper));
  ir.CreateRet(ir.CreateCall(&run, {wrapper->getArg(0), wrapper->getArg(1), wrapper->getArg(2),
                                    ir.getInt64(entry), &body}));
  return wrapper;
}

ObjectBuilder::ObjectBuilder(cpu::Target target)
    : baseline(std::move(target)), module("headrace", context) {
  module.setTargetTriple(baseline.machine->getTargetTriple());
  module.setDataLayout(baseline.machine->createDataLayout());
  module.setPICLevel(llvm::PICLevel::BigPIC);
}

void ObjectBuilder::addVariable(Attribute initial) {
  auto elements = dyn_cast<ElementsAttr>(initial);
  if (!elements) {
    parts.initialValues.push_back(
        llvm::ConstantPointerNull::get(llvm::PointerType::getUnqual(context)));
    return;
  }
  Array value = Array::fromAttribute(elements);
  llvm::Constant *bytes = llvm::ConstantDataArray::get(context, value.getBytes());
  auto *global = new llvm::GlobalVariable(module, bytes->getType(), /*isConstant=*/true,
                                          llvm::GlobalValue::PrivateLinkage, bytes, "initial.");
  global->setAlignment(llvm::Align(HEADRACE_ALIGNMENT));
  global->setUnnamedAddr(llvm::GlobalValue::UnnamedAddr::Global);
  parts.initialValues.push_back(global);
}

LogicalResult ObjectBuilder::addVariant(ModuleOp lowered, ArrayRef<std::string> entries,
                                        const cpu::Target &target) {
  parts.variants.resize(entries.size());
  parts.faults = llvm::to_vector_of<std::string>(
      lowered->getAttrOfType<ArrayAttr>(host::kFaultsAttr).getAsValueRange<StringAttr>());
  // Loads and stores take their alignment from the layout as they are made.
  const std::string &layout = module.getDataLayoutStr();
  lowered->setAttr(LLVM::LLVMDialect::getDataLayoutAttrName(),
                   StringAttr::get(lowered.getContext(), layout));
  std::unique_ptr<llvm::Module> code = translateModuleToLLVMIR(lowered, context);
  if (!code)
    return failure();
  llvm::SMDiagnostic problem;
  std::unique_ptr<llvm::Module> support =
      llvm::parseAssembly({kSupport, "Support.ll"}, problem, context, nullptr,
                          [&](StringRef, StringRef) { return std::optional(layout); });
  for (llvm::Module *part : {code.get(), support.get()})
    part->setTargetTriple(module.getTargetTriple());
  llvm::Linker::linkModules(*code, std::move(support));

  // The dot keeps these names apart from the C identifiers that are exported.
  std::string suffix = "." + std::to_string(parts.variants.front().size());
  SmallVector<std::string> defined;
  for (llvm::Function &function : *code) {
    if (function.isDeclaration())
      continue;
    setProcessor(function, target);
    function.setName(function.getName() + suffix);
    defined.push_back(function.getName().str());
  }
  llvm::Linker::linkModules(module, std::move(code));
  for (const std::string &name : defined)
    module.getFunction(name)->setLinkage(llvm::GlobalValue::InternalLinkage);

  for (auto [number, entry, variants] : llvm::enumerate(entries, parts.variants)) {
    Variant &variant =
        variants.emplace_back(Variant{target, module.getFunction(entry + ".invoke" + suffix),
                                      module.getFunction(entry + ".measure" + suffix)});
    SmallVector<llvm::Function *> program = {variant.invoke, variant.measure};
    for (llvm::Function &part : module)
      if (part.getName().starts_with(entry + ".part") && part.getName().ends_with(suffix))
        program.push_back(&part);
    leaveUnoptimizedIfLong(program);
    if (parts.deviceCode)
      variant.invoke = wrapForDevice(
          *variant.invoke, *module.getFunction("headrace.run_on_device" + suffix), number);
  }
  return success();
}

/// Shows each large array as undefined.
static void printWithoutWeights(llvm::Module &module, raw_ostream &out) {
  constexpr uint64_t kMaxBytes = 128;
  SmallVector<std::pair<llvm::GlobalVariable *, llvm::Constant *>> hidden;
  for (llvm::GlobalVariable &global : module.globals())
    if (global.hasInitializer() && global.getAlign() == llvm::Align(HEADRACE_ALIGNMENT) &&
        module.getDataLayout().getTypeStoreSize(global.getValueType()) > kMaxBytes)
      hidden.emplace_back(&global, global.getInitializer());
  for (auto [global, bytes] : hidden)
    global->setInitializer(llvm::UndefValue::get(bytes->getType()));
  out << module;
  for (auto [global, bytes] : hidden)
    global->setInitializer(bytes);
}

std::unique_ptr<llvm::MemoryBuffer> ObjectBuilder::finish(const Compiled &compiled,
                                                          const CompileOptions &options,
                                                          CompileObserver &observer) {
  addExports(module, compiled, parts, options);
  defineHeap(module, options.usesHeap);
  followConventions(module);
  for (llvm::Function &function : module)
    if (!function.isDeclaration() && !function.hasFnAttribute("target-cpu"))
      setProcessor(function, baseline);
  observer.noteCode("llvm-ir.ll", [&](raw_ostream &out) { printWithoutWeights(module, out); });
  observer.beginStep("machine-code");
  if (options.stopAt == Stage::Object)
    compileKernelsApart(module, *baseline.machine, observer);
  optimize(module, *baseline.machine);

  SmallVector<char, 0> bytes;
  llvm::raw_svector_ostream out(bytes);
  if (options.stopAt == Stage::LLVM)
    out << module;
  else
    emitCode(module, *baseline.machine,
             options.stopAt == Stage::Assembly ? llvm::CodeGenFileType::AssemblyFile
                                               : llvm::CodeGenFileType::ObjectFile,
             out);
  return std::make_unique<llvm::SmallVectorMemoryBuffer>(std::move(bytes), options.name + ".o",
                                                         /*RequiresNullTerminator=*/false);
}

} // namespace headrace
