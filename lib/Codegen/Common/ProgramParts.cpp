#include "ProgramParts.h"

#include "headrace/Dialect/Plugin/IR/Plugin.h"

namespace headrace::codegen {

/// An op weighs one more than its operands, so this is about a thousand launches.
static constexpr size_t kPieceWeight = 4000;

static bool isRepeatable(Operation *op) {
  return isa_and_present<arith::ConstantOp, host::WorkspaceOp, host::OutputOp, host::VariableOp,
                         host::ViewOp>(op);
}

static auto getOpsBetween(Operation *first, Operation *end) {
  return llvm::make_range(first->getIterator(), end->getIterator());
}

ProgramParts::ProgramParts(func::FuncOp function) {
  // These ops set up what the parts share, so they stay in the entry function.
  Operation *first = &function.front().front();
  for (Operation &op : function.front()) {
    if (!isa<host::ReserveOp, host::TaskOp, host::JoinOp, func::ReturnOp>(op))
      continue;
    if (isa_and_present<host::TaskOp>(first->getPrevNode()))
      addPart(first, &op);
    cut(first, &op);
    first = op.getNextNode();
  }
  function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    noteAddresses(op);
    if (empty() || isa<func::ReturnOp>(op))
      return;
    size_t part = owners.try_emplace(op, owners.lookup(op->getParentOp())).first->second;
    if (!isRepeated(op))
      for (Value operand : op->getOperands())
        noteUse(operand, part);
  });
}

bool ProgramParts::isRepeated(Operation *op) const { return !empty() && isRepeatable(op); }

std::optional<int64_t> ProgramParts::findWord(Value value) const {
  auto found = words.find(value);
  return found == words.end() ? std::nullopt : std::optional(found->second);
}

/// Cuts the op's blocks too, and counts what is left of them.
size_t ProgramParts::weigh(Operation *op) {
  size_t weight = isRepeatable(op) ? 0 : 1 + op->getNumOperands();
  for (Region &region : op->getRegions())
    for (Block &block : region)
      weight += cut(&block.front(), block.getTerminator());
  return weight;
}

/// Returns the weight that stays in the enclosing function.
size_t ProgramParts::cut(Operation *first, Operation *end) {
  auto weights =
      llvm::map_to_vector(getOpsBetween(first, end), [&](Operation &op) { return weigh(&op); });
  if (size_t total = llvm::sum_of(weights); total < 2 * kPieceWeight)
    return total;
  size_t pieces = 0, open = 0;
  for (auto [op, weight] : llvm::zip(getOpsBetween(first, end), weights)) {
    open += weight;
    if (open < kPieceWeight && op.getNextNode() != end)
      continue;
    pieceEnds[first] = op.getNextNode();
    addPart(first, op.getNextNode());
    first = op.getNextNode();
    open = 0;
    ++pieces;
  }
  return pieces;
}

void ProgramParts::addPart(Operation *first, Operation *end) {
  ++partCount;
  for (Operation &op : getOpsBetween(first, end))
    owners[&op] = partCount;
}

void ProgramParts::noteAddresses(Operation *op) {
  auto note = [&](Value result, Value source) {
    addressSources.try_emplace(result, getAddressSource(source));
  };
  llvm::TypeSwitch<Operation *>(op)
      .Case<host::ViewOp, host::SwapOp>([&](auto op) { note(op.getResult(), op.getSource()); })
      .Case<host::LaunchOp, host::CopyOp>([&](auto op) { note(op.getResult(), op.getDest()); })
      .Case([&](plugin::LaunchOp launch) {
        for (auto [result, dest] : llvm::zip(launch.getResults(), launch.getDests()))
          note(result, dest);
      });
}

void ProgramParts::noteUse(Value value, size_t part) {
  value = getAddressSource(value);
  Operation *source = value.getDefiningOp();
  if (isRepeated(source)) {
    for (Value operand : source->getOperands())
      noteUse(operand, part);
  } else if (owners.lookup(source ? source : value.getParentBlock()->getParentOp()) != part) {
    words.try_emplace(value, words.size());
  }
}

} // namespace headrace::codegen
