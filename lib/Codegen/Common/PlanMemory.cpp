#include "Destinations.h"
#include "LentResults.h"
#include "WorkspaceLayout.h"
#include "headrace/Codegen/Passes.h"
#include "headrace/Dialect/DFG/IR/DFG.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace headrace {

#define GEN_PASS_DEF_PLANMEMORY
#include "headrace/Codegen/Passes.h.inc"

using codegen::getBytes;

namespace {

class Planner {
public:
  explicit Planner(func::FuncOp function)
      : body(function.front()), ir(function.getContext()), loc(function.getLoc()), tasks(function),
        destinations(function, tasks) {}

  void run() {
    Operation *prologueEnd = hoistPrologue();
    Operation *beforeEnd = prologueEnd->getPrevNode();
    copyResults();
    beforeEnd ? ir.setInsertionPointAfter(beforeEnd) : ir.setInsertionPointToStart(&body);
    place();
    body.walk([](Operation *op) {
      if (isa<tensor::EmptyOp, host::VariableOp>(op) && op->use_empty())
        op->erase();
    });
  }

private:
  /// Each result needs a buffer of its own, and the caller's has exactly the result's size.
  void copyResults() {
    for (OpOperand &result : body.getTerminator()->getOpOperands()) {
      Operation *buffer = destinations.getBuffer(result.get());
      if (!buffer || results.contains(buffer) ||
          (isKnownInAdvance(result.get()) && !isPlannable(buffer)))
        destinations.replaceByCopy(result);
      results[destinations.getBuffer(result.get())] = &result;
    }
  }

  /// Moves what depends on the symbols alone to the top. Returns the first op after it.
  Operation *hoistPrologue() {
    for (Value argument : body.getArguments())
      if (argument.getType().isIndex())
        known.insert(argument);
    Operation *rest = nullptr;
    body.walk<WalkOrder::PreOrder>([&](Operation *op) {
      bool isScalar = isa<cf::AssertOp>(op) ? op->getBlock() == &body
                                            : isa<arith::ArithDialect>(op->getDialect()) &&
                                                  op->getResult(0).getType().isIntOrIndex();
      if (!isScalar ||
          !llvm::all_of(op->getOperands(), [&](Value x) { return known.contains(x); })) {
        rest = rest ? rest : op;
        return;
      }
      known.insert_range(op->getResults());
      if (rest)
        op->moveBefore(rest);
    });
    return rest;
  }

  bool isKnownInAdvance(Value tensor) const {
    return llvm::all_of(host::getShape(tensor), [&](const IndexExpr &size) {
      return llvm::all_of(size.getTerms(), [&](const IndexExpr::Term &term) {
        return llvm::all_of(term.factors, [&](Value factor) { return known.contains(factor); });
      });
    });
  }

  bool isPlannable(Operation *buffer) const {
    return isKnownInAdvance(buffer->getResult(0)) && !destinations.isSwapped(buffer);
  }

  /// A buffer lives from the first op of its own block that uses its memory to the last, and
  /// through the whole of a branch or a loop that does. If it passes between tasks, it lives on
  /// until all that may run during those have ended.
  llvm::MapVector<Operation *, codegen::Lifetime> findLifetimes() {
    DenseMap<Operation *, std::pair<size_t, size_t>> steps;
    size_t now = 0;
    for (Operation &top : body)
      top.walk([&](Operation *op, const WalkStage &stage) {
        steps.try_emplace(op, now, now).first->second.second = now;
        ++now;
      });
    for (auto [number, task] : llvm::enumerate(tasks.getTasks()))
      taskSpans.emplace_back(steps.at(task).first,
                             steps.at(tasks.getEnd(tasks.getLastCompany(number))).first);

    llvm::MapVector<Operation *, codegen::Lifetime> lifetimes;
    DenseMap<Operation *, size_t> safeEnds;
    body.walk([&](Operation *op) {
      for (Value operand : op->getOperands()) {
        Operation *buffer = destinations.getBuffer(operand);
        if (!buffer)
          continue;
        Operation *user = buffer->getBlock()->findAncestorOpInBlock(*op);
        std::optional<size_t> task = tasks.findTask(user);
        if (task && !tasks.hasCompany(*task))
          task.reset();
        // Only the buffer's own task is sure to precede all its users.
        Operation *start = tasks.findTask(buffer) == tasks.findTask(user) ? user : buffer;
        if (firstUsers.try_emplace(buffer, start).second)
          lifetimes.insert({buffer,
                            {getBytes(buffer->getResult(0)), steps.at(start).first, 0,
                             start == user ? task : std::nullopt}});
        codegen::Lifetime &lifetime = lifetimes[buffer];
        lifetime.last = steps.at(user).second;
        if (lifetime.task != task)
          lifetime.task.reset();
        if (task)
          safeEnds[buffer] = std::max(safeEnds[buffer], taskSpans[*task].second);
      }
    });
    for (auto &[buffer, lifetime] : lifetimes)
      if (!lifetime.task)
        lifetime.last = std::max(lifetime.last, safeEnds.lookup(buffer));
    auto sorted = lifetimes.takeVector();
    llvm::sort(sorted, [&](const auto &a, const auto &b) {
      return std::pair(a.second.first, steps.at(a.first)) <
             std::pair(b.second.first, steps.at(b.first));
    });
    for (const auto &entry : sorted)
      lifetimes.insert(entry);
    return lifetimes;
  }

  /// The insertion point must be the end of the prologue.
  void place() {
    IndexBuilder indices(ir, loc);
    SmallVector<Operation *> planned, allocated;
    SmallVector<codegen::Lifetime, 0> plannedLifetimes, allocatedLifetimes;
    for (const auto &[buffer, lifetime] : findLifetimes()) {
      if (results.contains(buffer))
        continue;
      bool isPlanned = isPlannable(buffer);
      (isPlanned ? planned : allocated).push_back(buffer);
      (isPlanned ? plannedLifetimes : allocatedLifetimes).push_back(lifetime);
    }
    codegen::WorkspaceLayout layout =
        codegen::layOutWorkspace(plannedLifetimes, taskSpans, indices);
    SmallVector<Value> outputSizes;
    for (Value result : body.getTerminator()->getOperands())
      if (isKnownInAdvance(result))
        for (auto [size, stated] :
             llvm::zip(host::getShape(result), dfg::getTensorType(result).getShape()))
          if (ShapedType::isDynamic(stated))
            outputSizes.push_back(indices.toValue(size));
    auto reserve = host::ReserveOp::create(ir, loc, indices.toValue(layout.bytes), outputSizes);
    if (layout.liveBytes > 0)
      reserve->setAttr("live_bytes", ir.getI64IntegerAttr(layout.liveBytes));

    // Replacing a buffer loses its sizes, so all are read first.
    SmallVector<std::pair<Operation *, Value>> replacements;
    auto replace = [&]<typename Op>(Operation *buffer, auto... arguments) {
      replacements.emplace_back(buffer,
                                Op::create(ir, loc, buffer->getResult(0).getType(), arguments...));
    };
    for (auto [buffer, offset] : llvm::zip(planned, layout.offsets))
      replace.operator()<host::WorkspaceOp>(buffer, indices.toValue(offset));
    DenseMap<Operation *, uint64_t> slots;
    auto allocate = [&](Operation *buffer, uint64_t slot) {
      ir.setInsertionPoint(firstUsers.at(buffer));
      Value bytes = IndexBuilder(ir, loc).toValue(getBytes(buffer->getResult(0)));
      replace.operator()<host::HeapOp>(buffer, slots[buffer] = slot, bytes);
    };
    uint64_t slotCount = 0;
    for (auto [buffer, slot] : llvm::zip(allocated, codegen::assignSlots(allocatedLifetimes))) {
      allocate(buffer, slot);
      slotCount = std::max<uint64_t>(slotCount, slot + 1);
    }
    for (auto [buffer, result] : results) {
      uint64_t position = result->getOperandNumber();
      if (isKnownInAdvance(result->get())) {
        ir.setInsertionPoint(buffer);
        replace.operator()<host::OutputOp>(buffer, position);
        continue;
      }
      allocate(buffer, slotCount);
      ir.setInsertionPoint(body.getTerminator());
      IndexBuilder atEnd(ir, loc);
      host::GiveOp::create(
          ir, loc, slotCount++, position,
          llvm::map_to_vector(host::getShape(result->get()),
                              [&](const auto &size) { return atEnd.toValue(size); }));
    }
    body.walk([&](host::SwapOp swap) {
      swap.setSourceSlot(slots.at(destinations.getBuffer(swap.getSource())));
      swap.setDestSlot(slots.at(destinations.getBuffer(swap.getDest())));
    });
    for (auto [buffer, place] : replacements)
      buffer->replaceAllUsesWith(ValueRange(place));
  }

  Block &body;
  OpBuilder ir;
  Location loc;
  codegen::TaskOrder tasks;
  codegen::Destinations destinations;
  llvm::MapVector<Operation *, OpOperand *> results;
  DenseMap<Operation *, Operation *> firstUsers;
  SmallVector<codegen::Span> taskSpans;
  /// The scalars that the prologue computes.
  DenseSet<Value> known;
};

struct PlanMemory : impl::PlanMemoryBase<PlanMemory> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      if (function.isExternal() || host::isKernel(function))
        continue;
      if (failed(codegen::verifyTasks(function)))
        return signalPassFailure();
      codegen::readLentResultsInPlace(function);
      Planner(function).run();
    }
  }
};

} // namespace
} // namespace headrace
