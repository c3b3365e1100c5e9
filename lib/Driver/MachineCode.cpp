#include "MachineCode.h"

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/ThreadPool.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/Local.h"

#include <deque>

namespace headrace {

/// The kernels arrive vectorized and unrolled, so they only need their addresses tidied.
static constexpr StringLiteral kPipeline =
    "always-inline,function(early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
    "loop-mssa(licm,loop-rotate,licm),early-cse<memssa>,instcombine<no-verify-fixpoint>,"
    "simplifycfg),"
    "globaldce,constmerge";

static void computeAddressesAtTheirUses(llvm::Function &function) {
  SmallVector<llvm::Instruction *> addresses;
  for (llvm::Instruction &instruction : llvm::instructions(function))
    if (isa<llvm::GetElementPtrInst>(instruction))
      addresses.push_back(&instruction);
  for (llvm::Instruction *address : llvm::reverse(addresses)) {
    for (llvm::Use &use : llvm::make_early_inc_range(address->uses())) {
      auto *user = cast<llvm::Instruction>(use.getUser());
      if (isa<llvm::PHINode>(user))
        continue;
      llvm::Instruction *copy = address->clone();
      copy->insertBefore(user->getIterator());
      use.set(copy);
    }
    if (address->use_empty())
      address->eraseFromParent();
  }
}

static void keepLongLivedValuesOnTheStack(llvm::Function &function) {
  constexpr int64_t kMaxDistance = 256;
  // Only an instruction can be demoted, so one stands in for each argument.
  llvm::IRBuilder<> ir(&*function.getEntryBlock().getFirstInsertionPt());
  for (llvm::Argument &argument : function.args()) {
    llvm::Value *copy = ir.CreateFreeze(&argument);
    argument.replaceUsesWithIf(copy, [&](llvm::Use &use) { return use.getUser() != copy; });
  }
  DenseMap<llvm::User *, int64_t> positions;
  for (auto [position, instruction] : llvm::enumerate(llvm::instructions(function)))
    positions[&instruction] = static_cast<int64_t>(position);
  SmallVector<llvm::Instruction *> longLived;
  for (llvm::Instruction &instruction : llvm::instructions(function))
    if (!isa<llvm::AllocaInst>(instruction) &&
        llvm::any_of(instruction.users(), [&](llvm::User *user) {
          return std::abs(positions.at(user) - positions.at(&instruction)) > kMaxDistance;
        }))
      longLived.push_back(&instruction);
  for (llvm::Instruction *instruction : longLived)
    llvm::DemoteRegToStack(*instruction);
}

/// Every check that fails leads to one block, and the code generator is quadratic in a phi's edges.
static void keepWidePhisOnTheStack(llvm::Function &function) {
  constexpr unsigned kMaxEdges = 64;
  for (llvm::BasicBlock &block : function)
    for (llvm::PHINode &phi : llvm::make_early_inc_range(block.phis()))
      if (phi.getNumIncomingValues() > kMaxEdges)
        llvm::DemotePHIToStack(&phi);
}

void leaveUnoptimizedIfLong(ArrayRef<llvm::Function *> program) {
  constexpr unsigned kMaxOptimizedInstructions = 4000;
  if (llvm::sum_of(llvm::map_range(program, std::mem_fn(&llvm::Function::getInstructionCount))) <=
      kMaxOptimizedInstructions)
    return;
  for (llvm::Function *function : program) {
    function->addFnAttr(llvm::Attribute::OptimizeNone);
    function->addFnAttr(llvm::Attribute::NoInline);
    // The register allocator still runs, and is quadratic in how long values live.
    keepWidePhisOnTheStack(*function);
    computeAddressesAtTheirUses(*function);
    keepLongLivedValuesOnTheStack(*function);
  }
}

static void runPasses(llvm::Module &module, llvm::TargetMachine &machine,
                      function_ref<llvm::ModulePassManager(llvm::PassBuilder &)> build) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager calls;
  llvm::ModuleAnalysisManager modules;
  llvm::PassInstrumentationCallbacks callbacks;
  callbacks.registerShouldRunOptionalPassCallback([](StringRef, const llvm::Any &unit) {
    const auto *function = llvm::any_cast<const llvm::Function *>(&unit);
    return !function || !(*function)->hasOptNone();
  });
  llvm::PassBuilder builder(&machine, {}, std::nullopt, &callbacks);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(calls);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, calls, modules);
  build(builder).run(module, modules);
}

void optimize(llvm::Module &module, llvm::TargetMachine &machine) {
  runPasses(module, machine, [](llvm::PassBuilder &builder) {
    llvm::ModulePassManager passes;
    llvm::cantFail(builder.parsePassPipeline(passes, kPipeline));
    return passes;
  });
}

void optimizeFully(llvm::Module &module, llvm::TargetMachine &machine) {
  runPasses(module, machine, [](llvm::PassBuilder &builder) {
    return builder.buildPerModuleDefaultPipeline(llvm::OptimizationLevel::O2);
  });
}

void emitCode(llvm::Module &module, llvm::TargetMachine &machine, llvm::CodeGenFileType type,
              llvm::raw_pwrite_stream &out) {
  llvm::legacy::PassManager passes;
  machine.addPassesToEmitFile(passes, out, nullptr, type);
  passes.run(module);
}

/// The library functions and intrinsics that `function` calls, if it refers to nothing else.
static std::optional<SmallVector<llvm::Function *>> findImports(llvm::Function &function) {
  SmallVector<llvm::Function *> imports;
  for (llvm::Instruction &instruction : llvm::instructions(function)) {
    for (llvm::Value *operand : instruction.operand_values()) {
      if (auto *callee = dyn_cast<llvm::Function>(operand); callee && callee->isDeclaration())
        imports.push_back(callee);
      else if (isa<llvm::GlobalValue, llvm::ConstantExpr>(operand))
        return std::nullopt;
    }
  }
  return imports;
}

/// Bitcode is the way from one LLVM context, and so one thread, to another.
static std::string extract(ArrayRef<llvm::Function *> functions) {
  llvm::Module &whole = *functions.front()->getParent(), part("headrace", whole.getContext());
  part.setTargetTriple(whole.getTargetTriple());
  part.setDataLayout(whole.getDataLayout());
  part.setPICLevel(whole.getPICLevel());
  for (llvm::Function *function : functions) {
    llvm::ValueToValueMapTy copies;
    for (SmallVector<llvm::Function *> imports = *findImports(*function);
         llvm::Function *callee : imports)
      copies[callee] = part.getOrInsertFunction(callee->getName(), callee->getFunctionType(),
                                                callee->getAttributes())
                           .getCallee();
    auto *copy = llvm::Function::Create(
        function->getFunctionType(), llvm::GlobalValue::ExternalLinkage, function->getName(), part);
    for (auto [parameter, copied] : llvm::zip(function->args(), copy->args()))
      copies[&parameter] = &copied;
    SmallVector<llvm::ReturnInst *> returns;
    llvm::CloneFunctionInto(copy, function, copies, llvm::CloneFunctionChangeType::DifferentModule,
                            returns);
    function->deleteBody();
    function->setDSOLocal(true);
  }
  if (llvm::NamedMDNode *units = part.getNamedMetadata("llvm.dbg.cu"))
    units->eraseFromParent();
  std::string bitcode;
  llvm::raw_string_ostream out(bitcode);
  llvm::WriteBitcodeToFile(part, out);
  return bitcode;
}

static std::string compileToAssembly(StringRef bitcode, const llvm::TargetMachine &like,
                                     size_t number) {
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> part =
      llvm::cantFail(llvm::parseBitcodeFile({bitcode, ""}, context));
  std::unique_ptr<llvm::TargetMachine> machine(like.getTarget().createTargetMachine(
      like.getTargetTriple(), like.getTargetCPU(), like.getTargetFeatureString(), like.Options,
      like.getRelocationModel(), std::nullopt, like.getOptLevel()));
  optimize(*part, *machine);
  for (llvm::Function &function : *part)
    if (!function.isDeclaration())
      function.setLinkage(llvm::GlobalValue::InternalLinkage);
  SmallString<0> text;
  llvm::raw_svector_ostream out(text);
  emitCode(*part, *machine, llvm::CodeGenFileType::AssemblyFile, out);
  // Every part numbers its labels from zero.
  return llvm::join(llvm::split(text, ".L"), ".Lpart" + std::to_string(number) + "_") + "\n.text\n";
}

void compileKernelsApart(llvm::Module &module, const llvm::TargetMachine &machine,
                         CompileObserver &observer) {
  constexpr size_t kMinKernel = 200, kPartInstructions = 6000;
  // Other assemblers name their labels otherwise, or refuse what the baseline processor lacks.
  if (!module.getTargetTriple().isX86() || !module.getTargetTriple().isOSBinFormatELF())
    return;
  SmallVector<SmallVector<llvm::Function *>> parts(1);
  size_t size = 0;
  for (llvm::Function &function : module) {
    size_t count = function.getInstructionCount();
    if (count < kMinKernel || !function.hasInternalLinkage() || !findImports(function))
      continue;
    if (size >= kPartInstructions)
      size = parts.emplace_back().size();
    parts.back().push_back(&function);
    size += count;
  }
  if (parts.size() < 2)
    return;

  // All are chosen before any becomes a declaration, which would look like a library's.
  std::deque<std::string> texts;
  std::atomic<size_t> done = 0;
  llvm::DefaultThreadPool pool;
  for (auto [number, functions] : llvm::enumerate(parts))
    pool.async([&, number, &text = texts.emplace_back(extract(functions))] {
      text = compileToAssembly(text, machine, number);
      observer.noteProgress(++done, parts.size());
    });
  pool.wait();
  module.setModuleInlineAsm(llvm::join(texts, ""));
}

} // namespace headrace
