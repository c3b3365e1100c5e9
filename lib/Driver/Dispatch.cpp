// An x86 object checks the processor before it runs, so that a wrong one is an error and not a
// crash.
#include "ObjectBuilder.h"
#include "headrace-c/abi.h"
#include "llvm/IR/InlineAsm.h"

#include <map>

namespace headrace {

namespace {

enum Register : uint8_t { EAX, EBX, ECX, EDX };

/// Where CPUID reports a feature, and which register states the system must save for it.
struct Feature {
  StringLiteral name;
  uint32_t leaf, subleaf;
  Register where;
  unsigned bit;
  uint32_t states = 0;
};

constexpr uint32_t kAvx = 0x6, kAvx512 = 0xE6, kApx = 0x80000, kExtendedLeaves = 0x80000000;
constexpr unsigned kOsxsaveBit = 27;

/// Those that LLVM may use in the code that Headrace generates.
constexpr auto kFeatures = std::to_array<Feature>({
    {"sse3", 1, 0, ECX, 0},
    {"ssse3", 1, 0, ECX, 9},
    {"sse4.1", 1, 0, ECX, 19},
    {"sse4.2", 1, 0, ECX, 20},
    {"movbe", 1, 0, ECX, 22},
    {"popcnt", 1, 0, ECX, 23},
    {"fma", 1, 0, ECX, 12, kAvx},
    {"avx", 1, 0, ECX, 28, kAvx},
    {"f16c", 1, 0, ECX, 29, kAvx},
    {"bmi", 7, 0, EBX, 3},
    {"avx2", 7, 0, EBX, 5, kAvx},
    {"bmi2", 7, 0, EBX, 8},
    {"avx512f", 7, 0, EBX, 16, kAvx512},
    {"avx512dq", 7, 0, EBX, 17, kAvx512},
    {"avx512ifma", 7, 0, EBX, 21, kAvx512},
    {"avx512cd", 7, 0, EBX, 28, kAvx512},
    {"avx512bw", 7, 0, EBX, 30, kAvx512},
    {"avx512vl", 7, 0, EBX, 31, kAvx512},
    {"avx512vbmi", 7, 0, ECX, 1, kAvx512},
    {"avx512vbmi2", 7, 0, ECX, 6, kAvx512},
    {"gfni", 7, 0, ECX, 8},
    {"avx512vnni", 7, 0, ECX, 11, kAvx512},
    {"avx512bitalg", 7, 0, ECX, 12, kAvx512},
    {"avx512vpopcntdq", 7, 0, ECX, 14, kAvx512},
    {"avx512fp16", 7, 0, EDX, 23, kAvx512},
    {"avxvnni", 7, 1, EAX, 4, kAvx},
    {"avx512bf16", 7, 1, EAX, 5, kAvx512},
    {"avxifma", 7, 1, EAX, 23, kAvx},
    {"avxvnniint8", 7, 1, EDX, 4, kAvx},
    {"avxneconvert", 7, 1, EDX, 5, kAvx},
    {"avxvnniint16", 7, 1, EDX, 10, kAvx},
    {"egpr", 7, 1, EDX, 21, kApx},
    {"lzcnt", kExtendedLeaves + 1, 0, ECX, 5},
    {"sse4a", kExtendedLeaves + 1, 0, ECX, 6},
    {"xop", kExtendedLeaves + 1, 0, ECX, 11, kAvx},
    {"fma4", kExtendedLeaves + 1, 0, ECX, 16, kAvx},
    {"tbm", kExtendedLeaves + 1, 0, ECX, 21},
});

} // namespace

/// A function that returns a bit for each of kFeatures. CPUID is slow, so it keeps its answer.
static llvm::Function *getFeatureQuery(llvm::Module &module) {
  constexpr StringLiteral kName = "headrace.features";
  if (llvm::Function *existing = module.getFunction(kName))
    return existing;
  llvm::IRBuilder<> ir(module.getContext());
  llvm::Type *i32 = ir.getInt32Ty(), *i64 = ir.getInt64Ty();
  auto *query = llvm::Function::Create(llvm::FunctionType::get(i64, false),
                                       llvm::GlobalValue::InternalLinkage, kName, module);
  auto *saved = new llvm::GlobalVariable(module, i64, false, llvm::GlobalValue::InternalLinkage,
                                         ir.getInt64(0), "headrace.saved_features");
  auto addBlock = [&] { return llvm::BasicBlock::Create(module.getContext(), "", query); };
  llvm::BasicBlock *entry = addBlock(), *known = addBlock(), *ask = addBlock();
  llvm::BasicBlock *askStates = addBlock(), *decide = addBlock();
  auto run = [&](StringRef instruction, StringRef constraints, size_t results,
                 ArrayRef<llvm::Value *> inputs) {
    auto *type = llvm::FunctionType::get(
        llvm::StructType::get(module.getContext(), SmallVector<llvm::Type *>(results, i32)),
        SmallVector<llvm::Type *>(inputs.size(), i32), false);
    return ir.CreateCall(
        llvm::InlineAsm::get(type, instruction, constraints, /*hasSideEffects=*/true), inputs);
  };
  std::map<std::pair<uint32_t, uint32_t>, llvm::Value *> leaves;
  auto cpuid = [&](uint32_t leaf, uint32_t subleaf, Register where) {
    llvm::Value *&registers = leaves[{leaf, subleaf}];
    if (!registers)
      registers = run("cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}", 4,
                      {ir.getInt32(leaf), ir.getInt32(subleaf)});
    return ir.CreateExtractValue(registers, where);
  };
  auto hasAll = [&](llvm::Value *word, uint32_t bits) {
    return ir.CreateICmpEQ(ir.CreateAnd(word, bits), ir.getInt32(bits));
  };

  ir.SetInsertPoint(entry);
  llvm::LoadInst *answer = ir.CreateLoad(i64, saved);
  answer->setAtomic(llvm::AtomicOrdering::Monotonic);
  ir.CreateCondBr(ir.CreateIsNotNull(answer), known, ask);
  ir.SetInsertPoint(known);
  ir.CreateRet(answer);
  ir.SetInsertPoint(ask);
  ir.CreateCondBr(hasAll(cpuid(1, 0, ECX), 1U << kOsxsaveBit), askStates, decide);
  ir.SetInsertPoint(askStates);
  llvm::Value *enabled =
      ir.CreateExtractValue(run("xgetbv", "={ax},={dx},{cx}", 2, ir.getInt32(0)), 0);
  ir.CreateBr(decide);

  ir.SetInsertPoint(decide);
  llvm::PHINode *states = ir.CreatePHI(i32, 2);
  states->addIncoming(ir.getInt32(0), ask);
  states->addIncoming(enabled, askStates);
  llvm::Value *bits = ir.getInt64(uint64_t{1} << kFeatures.size());
  for (auto [i, feature] : llvm::enumerate(kFeatures)) {
    llvm::Value *present = ir.CreateAnd(
        {ir.CreateICmpUGE(cpuid(feature.leaf & kExtendedLeaves, 0, EAX), ir.getInt32(feature.leaf)),
         hasAll(cpuid(feature.leaf, feature.subleaf, feature.where), 1U << feature.bit),
         hasAll(states, feature.states)});
    bits = ir.CreateOr(bits, ir.CreateShl(ir.CreateZExt(present, i64), i));
  }
  ir.CreateStore(bits, saved)->setAtomic(llvm::AtomicOrdering::Monotonic);
  ir.CreateRet(bits);
  return query;
}

/// A bit for each of kFeatures that the variant's code may use.
static uint64_t getNeededFeatures(const Variant &variant) {
  uint64_t needed = 0;
  for (auto [i, feature] : llvm::enumerate(kFeatures))
    needed |= static_cast<uint64_t>(variant.target.hasFeature(feature.name)) << i;
  return needed;
}

llvm::Function *addDispatcher(llvm::Module &module, ArrayRef<Variant> variants,
                              llvm::Function *Variant::*function) {
  llvm::Function *first = variants.front().*function;
  if (!module.getTargetTriple().isX86())
    return first;
  auto *dispatcher =
      llvm::Function::Create(first->getFunctionType(), llvm::GlobalValue::InternalLinkage,
                             first->getName() + ".dispatch", module);
  auto addBlock = [&] { return llvm::BasicBlock::Create(module.getContext(), "", dispatcher); };
  auto arguments = llvm::to_vector_of<llvm::Value *>(llvm::make_pointer_range(dispatcher->args()));
  llvm::IRBuilder<> ir(addBlock());
  llvm::Value *present = ir.CreateCall(getFeatureQuery(module));
  // A newer processor also supports an older one's code, so the most demanding variant goes first.
  auto ordered = llvm::to_vector(llvm::make_pointer_range(variants));
  llvm::stable_sort(ordered, [](const Variant *a, const Variant *b) {
    return llvm::popcount(getNeededFeatures(*a)) > llvm::popcount(getNeededFeatures(*b));
  });
  for (const Variant *variant : ordered) {
    uint64_t needed = getNeededFeatures(*variant);
    llvm::BasicBlock *supported = addBlock(), *next = addBlock();
    ir.CreateCondBr(ir.CreateICmpEQ(ir.CreateAnd(present, needed), ir.getInt64(needed)), supported,
                    next);
    ir.SetInsertPoint(supported);
    ir.CreateRet(ir.CreateCall(variant->*function, arguments));
    ir.SetInsertPoint(next);
  }
  ir.CreateRet(ir.getInt32(HEADRACE_UNSUPPORTED_CPU));
  return dispatcher;
}

} // namespace headrace
