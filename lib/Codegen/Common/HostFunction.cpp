#include "HostFunction.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

namespace headrace::codegen {

/// A slot holds a block's address and its capacity. The last slot is the workspace's.
static constexpr int64_t kSlotWords = 2;

PlannedProgram::PlannedProgram(func::FuncOp source, Globals &globals)
    : source(source), globals(globals), parts(source),
      inputCount(llvm::count_if(source.getArgumentTypes(), llvm::IsaPred<TensorType>)) {
  source.walk([&](Operation *op) {
    scratchWords = std::max(scratchWords, countScratchWords(op));
    if (auto heap = dyn_cast<host::HeapOp>(op))
      slotCount = std::max(slotCount, static_cast<int64_t>(heap.getSlot()) + 2);
    if (auto give = dyn_cast<host::GiveOp>(op))
      givenResults.push_back(give.getPosition());
    if (isa<host::DrawOp>(op))
      draws.try_emplace(op, draws.size());
    usesVariables |= isa<host::VariableOp, host::AssignOp, host::IsInitializedOp>(op);
  });
  llvm::sort(givenResults);
}

HostFunction::HostFunction(PlannedProgram &program, const Twine &suffix, TypeRange parameters)
    : program(program), ir(program.source), loc(program.source.getLoc()),
      pointer(ir.getType<LLVM::LLVMPointerType>()),
      function(func::FuncOp::create(ir, loc, (program.source.getName() + suffix).str(),
                                    ir.getFunctionType(parameters, ir.getI32Type()))) {
  Block *entry = function.addEntryBlock();
  exit = ir.createBlock(&function.getBody(), function.getBody().end(), ir.getI32Type(), loc);
  func::ReturnOp::create(ir, loc, exit->getArguments());
  ir.setInsertionPointToEnd(entry);
}

Value HostFunction::call(StringRef name, Type result, ValueRange arguments) {
  return callExternal(ir, loc, program.globals.module, name, result, arguments);
}

Value HostFunction::allocate(int64_t words) {
  return LLVM::AllocaOp::create(ir, loc, pointer, ir.getI64Type(), word(words));
}

Block *HostFunction::addBlock(ValueRange originals) {
  OpBuilder::InsertionGuard guard(ir);
  Block *block = ir.createBlock(exit);
  for (Value original : originals) {
    Type type = isa<TensorType>(original.getType()) ? pointer : original.getType();
    mapping.map(original, block->addArgument(type, loc));
  }
  return block;
}

void HostFunction::leaveUnless(Value condition, Value code) {
  Block *next = addBlock();
  cf::CondBranchOp::create(ir, loc, condition, next, ValueRange(), exit, code);
  ir.setInsertionPointToEnd(next);
}

void HostFunction::leaveUnlessOk(Value code, Value failure) {
  leaveUnless(arith::CmpIOp::create(ir, loc, arith::CmpIPredicate::eq, code, status(HEADRACE_OK)),
              failure ? failure : code);
}

void HostFunction::leave(Value code) { cf::BranchOp::create(ir, loc, exit, code); }

Value HostFunction::lookUp(Value original) {
  original = program.parts.getAddressSource(original);
  if (Value own = mapping.lookupOrNull(original))
    return own;
  if (std::optional<int64_t> position = program.parts.findWord(original))
    return loadWord(ir, loc, frame, getFirstValueWord() + *position, original.getType());
  // This copy need not dominate the next use.
  std::ignore = emitHostOp(*this, original.getDefiningOp());
  Value copy = mapping.lookup(original);
  mapping.erase(original);
  return copy;
}

SmallVector<Value> HostFunction::lookUp(ValueRange originals) {
  return llvm::map_to_vector(originals, [&](Value original) { return lookUp(original); });
}

void HostFunction::storeWords(ValueRange originals, Value array) {
  for (auto [i, original] : llvm::enumerate(originals))
    LLVM::StoreOp::create(ir, loc, get(original), getWord(ir, loc, array, static_cast<int64_t>(i)));
}

void HostFunction::allocateFrame() {
  if (program.parts.empty() && program.draws.empty())
    return;
  frame = allocate(getFirstValueWord() + program.parts.countWords());
  for (int64_t position : llvm::seq(getFirstValueWord()))
    LLVM::StoreOp::create(ir, loc, word(0), getWord(ir, loc, frame, position));
}

void HostFunction::exportValues(ValueRange originals) {
  for (Value original : originals)
    if (std::optional<int64_t> position = program.parts.findWord(original))
      LLVM::StoreOp::create(ir, loc, get(original),
                            getWord(ir, loc, frame, getFirstValueWord() + *position));
}

void HostFunction::exportShared() {
  for (auto [position, shared] : llvm::enumerate(getShared()))
    if (*shared && !program.parts.empty())
      LLVM::StoreOp::create(ir, loc, *shared,
                            getWord(ir, loc, frame, 1 + static_cast<int64_t>(position)));
}

void HostFunction::importShared(HostFunction &caller) {
  frame = function.getArgument(0);
  for (auto [position, own, given] : llvm::enumerate(getShared(), caller.getShared()))
    if (*given)
      *own = loadWord(ir, loc, frame, 1 + static_cast<int64_t>(position), given->getType());
}

Value HostFunction::getDrawCount(Operation *draw) {
  return getWord(ir, loc, frame, 1 + kSharedWords + program.draws.at(draw));
}

void HostFunction::allocateSlots() {
  slots = allocate(program.slotCount * kSlotWords);
  for (int64_t position : llvm::seq(program.slotCount * kSlotWords))
    LLVM::StoreOp::create(ir, loc, word(0), getWord(ir, loc, slots, position));
}

Value HostFunction::getSlot(uint64_t slot) {
  return getWord(ir, loc, slots, static_cast<int64_t>(slot) * kSlotWords);
}

} // namespace headrace::codegen
