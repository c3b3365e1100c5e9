#include "Destinations.h"

#include "headrace/Dialect/DFG/IR/DFG.h"
#include "headrace/Dialect/Plugin/IR/Plugin.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace headrace::codegen {

using host::skipViews;

IndexExpr getBytes(Value tensor) {
  return product(host::getShape(tensor)) *
         dfg::getByteWidth(dfg::getTensorType(tensor).getElementType());
}

static bool isTensor(Value value) { return isa<TensorType>(value.getType()); }

/// The earlier value in the same memory, if there is one.
static Value getPredecessor(Value tensor) {
  auto result = dyn_cast<OpResult>(tensor);
  if (!result)
    return {};
  return llvm::TypeSwitch<Operation *, Value>(result.getOwner())
      .Case([](host::ViewOp view) { return view.getSource(); })
      .Case<host::LaunchOp, host::CopyOp, host::SwapOp>([](auto op) { return op.getDest(); })
      .Case([&](plugin::LaunchOp op) { return op.getDests()[result.getResultNumber()]; })
      .Case([&](scf::WhileOp loop) { return loop.getInits()[result.getResultNumber()]; })
      .Case(
          [&](scf::IfOp branch) { return branch.thenYield().getOperand(result.getResultNumber()); })
      .Default(Value());
}

/// Whether `later` can run after `op`, or during it, while `value` keeps its meaning.
static bool mayFollow(Operation *later, Operation *op, Value value) {
  Operation *scope = value.getParentBlock()->getParentOp(), *peer = nullptr;
  for (;; op = op->getParentOp()) {
    peer = op->getBlock()->findAncestorOpInBlock(*later);
    if (peer)
      break;
  }
  auto repeats = [&](Operation *loop) {
    return isa_and_present<scf::WhileOp>(loop) && !loop->isAncestor(scope);
  };
  return (peer == op ? later != op && repeats(op) : op->isBeforeInBlock(peer)) ||
         repeats(op->getParentOfType<scf::WhileOp>());
}

bool Destinations::isUsedAfter(Value tensor, Operation *op) const {
  SmallVector<Value> aliases{skipViews(tensor)};
  for (size_t next = 0; next < aliases.size(); ++next) {
    for (Operation *user : aliases[next].getUsers()) {
      if (isa<host::ViewOp>(user))
        aliases.push_back(user->getResult(0));
      else if (mayFollow(user, op, aliases.front()) || tasks.mayOverlap(user, op))
        return true;
    }
  }
  return false;
}

static SmallVector<Value> getDynamicSizes(OpBuilder &ir, Location loc, Value tensor) {
  IndexBuilder indices(ir, loc);
  SmallVector<Value> sizes;
  for (auto [size, stated] :
       llvm::zip(host::getShape(tensor), dfg::getTensorType(tensor).getShape()))
    if (ShapedType::isDynamic(stated))
      sizes.push_back(indices.toValue(size));
  return sizes;
}

Destinations::Destinations(func::FuncOp function, const TaskOrder &tasks)
    : tasks(tasks), ir(function.getContext()), loc(function.getLoc()) {
  SmallVector<host::AssignOp> assigns;
  SmallVector<host::VariableOp> reads;
  function.walk([&](Operation *op) {
    if (auto assignment = dyn_cast<host::AssignOp>(op))
      assignments[assigns.emplace_back(assignment).getVariableAttr()].push_back(op);
    else if (auto read = dyn_cast<host::VariableOp>(op))
      reads.push_back(read);
  });
  for (host::VariableOp read : reads) {
    addVariable(read);
    if (!outlivesVariable(read, read, read.getVariableAttr()))
      continue;
    ir.setInsertionPointAfter(read);
    Value kept = copy(read);
    read.getResult().replaceAllUsesExcept(kept, kept.getDefiningOp());
  }
  visit(function.front());
  for (host::AssignOp assignment : assigns)
    assign(assignment);
}

Value Destinations::addVariable(host::VariableOp op) {
  storages[op] = variables.try_emplace(op.getVariableAttr(), op).first->second;
  return op;
}

Operation *Destinations::getStorage(Value tensor) const {
  Operation *storage = storages.lookup(tensor);
  while (Operation *target = merged.lookup(storage))
    storage = target;
  return storage;
}

Operation *Destinations::getBuffer(Value tensor) const {
  return dyn_cast_if_present<tensor::EmptyOp>(getStorage(tensor));
}

/// At the insertion point. No `dest` means a new buffer.
Value Destinations::copy(Value source, Value dest) {
  SmallVector<Value> sizes = getDynamicSizes(ir, loc, source);
  Operation *storage = getStorage(dest);
  if (!dest)
    dest = (storage = tensor::EmptyOp::create(ir, loc, source.getType(), sizes))->getResult(0);
  else if (dest.getType() != source.getType() || !sizes.empty())
    dest = host::ViewOp::create(ir, loc, source.getType(), dest, sizes);
  Value result =
      host::CopyOp::create(ir, loc, source, dest, IndexBuilder(ir, loc).toValue(getBytes(source)));
  storages[dest] = storage;
  storages[result] = storage;
  return result;
}

void Destinations::replaceByCopy(OpOperand &use) {
  ir.setInsertionPoint(use.getOwner());
  use.set(copy(use.get()));
}

/// `use` overwrites its tensor, which must be writable, of no further use, and not `taken` already.
void Destinations::claim(OpOperand &use, DenseSet<Operation *> &taken) {
  Operation *buffer = getBuffer(use.get());
  if (!buffer || taken.contains(buffer) || isUsedAfter(use.get(), use.getOwner()))
    replaceByCopy(use);
  taken.insert(getBuffer(use.get()));
  overwritten.insert(skipViews(use.get()));
}

void Destinations::visit(Block &block) {
  for (Operation &op : block) {
    if (auto launch = dyn_cast<host::LaunchOp>(op)) {
      DenseSet<Operation *> read;
      for (Value argument : launch.getArguments())
        read.insert(getBuffer(argument));
      claim(launch.getDestMutable(), read);
    } else if (isa<scf::WhileOp>(op)) {
      visitLoop(&op);
    } else if (isa<scf::IfOp>(op)) {
      visitBranch(&op);
    }
    for (Value result : op.getResults()) {
      if (isa<tensor::EmptyOp>(op))
        storages[result] = &op;
      else if (Operation *storage = getStorage(getPredecessor(result)))
        storages[result] = storage;
    }
  }
}

void Destinations::visitLoop(Operation *op) {
  auto loop = cast<scf::WhileOp>(op);
  DenseSet<Operation *> taken;
  SmallVector<Target, 0> targets(loop.getInits().size());
  for (auto [init, tested, carried, target] : llvm::zip(
           loop.getInitsMutable(), loop.getBeforeArguments(), loop.getAfterArguments(), targets)) {
    if (!isTensor(carried))
      continue;
    claim(init, taken);
    for (Value argument : {tested, carried})
      storages.insert({argument, getBuffer(init.get())});
    target = {carried, getBytes(init.get())};
  }
  visit(*loop.getBeforeBody());
  visit(*loop.getAfterBody());
  settle(loop.getYieldOp(), targets);
}

void Destinations::visitBranch(Operation *op) {
  auto branch = cast<scf::IfOp>(op);
  visit(*branch.thenBlock());
  if (branch.getElseRegion().empty())
    return;
  visit(*branch.elseBlock());
  auto isInside = [&](Value value) {
    return op->isAncestor(value.getParentBlock()->getParentOp());
  };

  DenseSet<Operation *> taken;
  SmallVector<Target, 0> targets(op->getNumResults());
  for (auto [onTrue, onFalse, target] :
       llvm::zip(branch.thenYield().getOperands(), branch.elseYield().getOperands(), targets)) {
    if (!isTensor(onTrue))
      continue;
    // A side that updates or hands on an earlier tensor can leave it where it is.
    for (Value origin : {onTrue, onFalse}) {
      while (origin && isInside(origin))
        origin = getPredecessor(origin);
      if (!target.place && origin && getBuffer(origin) && !isUsedAfter(origin, op) &&
          taken.insert(getBuffer(origin)).second) {
        target = {origin, getBytes(origin)};
        overwritten.insert(skipViews(origin));
      }
    }
    if (target.place)
      continue;
    // A size that both sides share is computed outside them.
    Shape shape =
        host::getShape(onTrue) == host::getShape(onFalse) ? host::getShape(onTrue) : Shape{0};
    ir.setInsertionPoint(op);
    auto empty = tensor::EmptyOp::create(ir, loc, IndexBuilder(ir, loc).toFoldResults(shape),
                                         dfg::getTensorType(onTrue).getElementType());
    storages[empty] = empty;
    target = {empty, getBytes(empty)};
  }
  settle(branch.thenYield(), targets);
  settle(branch.elseYield(), targets);
}

/// Moves what a region yields to its targets, all at once.
void Destinations::settle(Operation *yield, ArrayRef<Target> targets) {
  SmallVector<OpOperand *> moving;
  DenseSet<Operation *> sources;
  for (auto [use, target] : llvm::zip(yield->getOpOperands(), targets)) {
    Operation *buffer = getBuffer(use.get());
    if (!target.place || buffer == getBuffer(target.place))
      continue;
    // Only a buffer of this block is sure not to be a target itself, or needed later.
    if (!buffer || buffer->getBlock() != yield->getBlock() || !sources.insert(buffer).second)
      replaceByCopy(use);
    moving.push_back(&use);
  }
  for (OpOperand *use : moving) {
    const Target &target = targets[use->getOperandNumber()];
    Operation *buffer = getBuffer(target.place);
    if (!isSwapped(buffer) && getBytes(use->get()) == target.bytes) {
      if (tryToPlace(use->get(), target, yield))
        continue;
      ir.setInsertionPoint(yield);
      use->set(copy(use->get(), target.place));
      continue;
    }
    ir.setInsertionPoint(yield);
    swapped.insert_range(std::array{buffer, getBuffer(use->get())});
    use->set(host::SwapOp::create(ir, loc, use->get(), target.place, 0, 0));
    storages[use->get()] = buffer;
  }
}

/// Whether a kernel reads `parameter` only at the index that it is storing.
static bool isReadAtStoredIndex(Value parameter) {
  SetVector<Value> derived;
  derived.insert(parameter);
  for (size_t next = 0; next < derived.size(); ++next) {
    for (OpOperand &use : derived[next].getUses()) {
      if (isa<func::ReturnOp>(use.getOwner()))
        continue;
      auto map = dyn_cast<linalg::GenericOp>(use.getOwner());
      if (!map || map.getNumReductionLoops() > 0 || map->hasAttr(host::kBlockAttr) ||
          !map.getMatchingIndexingMap(&use).isIdentity())
        return false;
      derived.insert(map.getResult(0));
    }
  }
  return true;
}

/// Whether `op`, which fills its destination, could as well overwrite `storage` while reading it.
bool Destinations::readsInPlace(Operation *op, Operation *storage) const {
  auto launch = dyn_cast<host::LaunchOp>(op);
  if (!launch)
    return isa<host::CopyOp>(op);
  auto kernel = symbols.lookupNearestSymbolFrom<func::FuncOp>(op, launch.getKernelAttr());
  // With unknown sizes or padding, a last tile may overlap its neighbour and so be computed twice.
  if (kernel.isExternal() || !launch.getType().hasStaticShape() ||
      !kernel.getOps<tensor::PadOp>().empty())
    return false;
  return llvm::all_of(llvm::zip(launch.getArguments(), kernel.getArguments()), [&](auto pair) {
    auto [argument, parameter] = pair;
    return getStorage(argument) != storage ||
           (argument.getType() == launch.getType() && isReadAtStoredIndex(parameter));
  });
}

/// Computes `value` in the target's memory, if nothing touches that from then until `end`.
bool Destinations::tryToPlace(Value value, const Target &target, Operation *end) {
  auto buffer = dyn_cast_if_present<tensor::EmptyOp>(getBuffer(value));
  Block *block = end->getBlock();
  if (!buffer || buffer->getBlock() != block || isSwapped(buffer) ||
      getBytes(buffer) != target.bytes)
    return false;
  Operation *first = end, *storage = getStorage(target.place);
  for (Operation *user : buffer->getUsers())
    if (Operation *step = block->findAncestorOpInBlock(*user); step->isBeforeInBlock(first))
      first = step;

  // Only the assignment's own task is sure to follow the readers of the old value.
  if (tasks.findTask(first) != tasks.findTask(end))
    return false;

  auto assignment = dyn_cast<host::AssignOp>(end);
  auto check = [&](Operation *op) {
    // A run that ends early must not leave a variable half written.
    auto other = dyn_cast<host::AssignOp>(op);
    if (assignment && (isa<cf::AssertOp, scf::WhileOp, host::CallOp, plugin::LaunchOp>(op) ||
                       (other && other.getVariable() == assignment.getVariable())))
      return WalkResult::interrupt();
    bool touches = !isa<host::ViewOp>(op) && llvm::any_of(op->getOperands(), [&](Value operand) {
      return getStorage(operand) == storage;
    });
    return touches && !(op == first && readsInPlace(op, storage)) ? WalkResult::interrupt()
                                                                  : WalkResult::advance();
  };
  for (Operation &op : llvm::make_range(first->getIterator(), end->getIterator()))
    if (op.walk(check).wasInterrupted())
      return false;

  ir.setInsertionPoint(buffer);
  Value view =
      host::ViewOp::create(ir, loc, buffer.getType(), target.place, buffer.getDynamicSizes());
  storages[view] = storage;
  buffer.replaceAllUsesWith(view);
  merged[buffer] = storage;
  if (auto onto = dyn_cast<host::CopyOp>(first); onto && getStorage(onto.getSource()) == storage) {
    onto.replaceAllUsesWith(view);
    storages.erase(onto);
    onto.erase();
  }
  return true;
}

/// Whether `value` is still used once an assignment that follows `from` has changed the variable.
bool Destinations::outlivesVariable(Value value, Operation *from, StringAttr variable) const {
  auto found = assignments.find(variable);
  return found != assignments.end() && llvm::any_of(found->second, [&](Operation *assignment) {
           return assignment != from && mayFollow(assignment, from, value) &&
                  isUsedAfter(value, assignment);
         });
}

void Destinations::assign(host::AssignOp op) {
  Value value = op.getValue();
  Operation *buffer = getBuffer(value);
  ir.setInsertionPoint(buffer && buffer->getBlock() == op->getBlock() ? buffer : op.getOperation());
  Value place =
      addVariable(host::VariableOp::create(ir, loc, value.getType(), op.getVariableAttr()));
  if (getStorage(value) == getStorage(place) ||
      (!overwritten.contains(skipViews(value)) &&
       !outlivesVariable(value, op, op.getVariableAttr()) &&
       tryToPlace(value, {place, getBytes(place)}, op)))
    return;
  ir.setInsertionPoint(op);
  op.getValueMutable().assign(copy(value, place));
}

} // namespace headrace::codegen
